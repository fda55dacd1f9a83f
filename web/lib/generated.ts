// Generated from `src/pipeline/options.rs` by `tests/product/bindings.rs`.

export interface LibraryOptions {
  /** The way to restore. */
  method?: "unified" | "irestnet" | "nbdn" | "tv" | "richardson-lucy" | "wiener";
  /** The deviation of the Gaussian noise. With neither this nor the gain, both are estimated; with
   * one, the other kind of noise is absent. */
  noise?: number;
  /** Photons per unit: the noise's variance is value / gain + sigma². */
  gain?: number;
  /** Where the sensor clips: a level, `none` or `auto`. */
  white?: number | "auto" | "none";
  /** The value of no light; by default the file's, or else 0. */
  black?: number;
  /** What lies beyond the image's edges. */
  boundary?: "open" | "periodic";
  /** Whether the image and the PSF are exact or rough. */
  fidelity?: "auto" | "exact" | "rough";
  /** Whether a photo's stored values were blurred, or the linear light behind them. */
  light?: "auto" | "stored" | "linear";
  /** Run the plain method on stars or beads too, rather than the form that keeps them from ringing. */
  single_layer?: boolean;
  /** How much of the restoration to apply: 0 gives the input, and 1 the whole. */
  amount?: number;
  /** Less than 1 is gentler, more is crisper and noisier. */
  strength?: number;
  /** For tv and wiener: the weight of smoothness, in place of the automatic one. */
  lambda?: number;
  /** For tv and richardson-lucy: how many iterations. For wiener: the most steps to fill in the
   * borders and clipped pixels. */
  iterations?: number;
  /** The bytes of working memory to stay within; a larger job goes in tiles. By default 2GiB on a
   * discrete GPU, 1GiB on another, and 896MiB on the CPU. */
  memory?: number;
  /** The arithmetic of the networks' convolution layers. */
  precision?: "auto" | "f32" | "f16" | "cooperative-matrix";
}
