"""Generated from `src/pipeline/options.rs` by `tests/product/bindings.rs`."""

from typing import Literal, TypedDict

Method = Literal["unified", "irestnet", "nbdn", "tv", "richardson-lucy", "wiener"]


class LibraryOptions(TypedDict, total=False):
    white: float | Literal["auto", "none"]
    """Where the sensor clips: a level, `none` or `auto`."""
    black: float
    """The value of no light; by default the file's, or else 0."""
    boundary: Literal["open", "periodic"]
    """What lies beyond the image's edges."""
    fidelity: Literal["auto", "exact", "rough"]
    """Whether the image and the PSF are exact or rough."""
    light: Literal["auto", "stored", "linear"]
    """Whether a photo's stored values were blurred, or the linear light behind them."""
    single_layer: bool
    """Run the plain method on stars or beads too, rather than the form that keeps them from ringing."""
    amount: float
    """How much of the restoration to apply: 0 gives the input, and 1 the whole."""
    strength: float
    """Less than 1 is gentler, more is crisper and noisier."""
    lambda_: float
    """For tv and wiener: the weight of smoothness, in place of the automatic one."""
    iterations: int
    """For tv and richardson-lucy: how many iterations. For wiener: the most steps to fill in the
    borders and clipped pixels."""
    memory: int
    """The bytes of working memory to stay within; a larger job goes in tiles. By default 2GiB on a
    discrete GPU, 1GiB on another, and 896MiB on the CPU."""
    precision: Literal["auto", "f32", "f16", "cooperative-matrix"]
    """The arithmetic of the networks' convolution layers."""
