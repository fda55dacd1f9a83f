/* unsmear: image deconvolution on any GPU or CPU.
 *
 * A call that can fail returns a status, and unsmear_last_error() then says why. A call that fails
 * leaves its output image alone, and sets any handle that it should have made to NULL.
 *
 * A handle must be NULL, or live and from this library. Text must be NULL, or UTF-8 that ends in a
 * zero. No pointer is kept after a call returns. Threads may share contexts and PSFs, but a restorer
 * serves one thread at a time.
 */

#ifndef UNSMEAR_H
#define UNSMEAR_H

/* `cargo xtask capi header` writes this file from capi/src. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a call ended.
typedef enum UnsmearStatus {
    UNSMEAR_STATUS_OK = 0,
    // The picture is sharp, or no estimate of its blur can be trusted. It is best left as it is.
    UNSMEAR_STATUS_NO_BLUR = 1,
    // The progress callback returned false.
    UNSMEAR_STATUS_CANCELLED = 2,
    // An image, a PSF or a setting cannot be used.
    UNSMEAR_STATUS_BAD_INPUT = 3,
    UNSMEAR_STATUS_OUT_OF_MEMORY = 4,
    // The GPU failed. A new context may work, and one on "cpu" needs no GPU.
    UNSMEAR_STATUS_DEVICE_FAILED = 5,
    // The library has a fault. Its handles can still be used, and freed.
    UNSMEAR_STATUS_INTERNAL_ERROR = 6,
} UnsmearStatus;

// The type of a sample, in the machine's byte order. It need not be aligned.
typedef enum UnsmearSample {
    // White is 255.
    UNSMEAR_SAMPLE_U8 = 1,
    // White is 65535.
    UNSMEAR_SAMPLE_U16 = 2,
    // A photo's white is 1, and measurements may have any range. NaN is no data, and stays as it is.
    UNSMEAR_SAMPLE_F32 = 3,
} UnsmearSample;

// Whether the last channel is alpha. It is never changed, and transparent pixels leave no fringe.
typedef enum UnsmearAlpha {
    UNSMEAR_ALPHA_NONE = 0,
    UNSMEAR_ALPHA_STRAIGHT = 1,
    UNSMEAR_ALPHA_PREMULTIPLIED = 2,
} UnsmearAlpha;

// The order of the channels before any alpha.
typedef enum UnsmearOrder {
    UNSMEAR_ORDER_RGB = 0,
    UNSMEAR_ORDER_BGR = 1,
} UnsmearOrder;

// Where the values came from, which the automatic settings start from.
typedef enum UnsmearOrigin {
    // Eight bits are a photo's, and other samples are measurements.
    UNSMEAR_ORIGIN_AUTO = 0,
    // A camera's processed picture, with its tone curve.
    UNSMEAR_ORIGIN_PHOTO = 1,
    // The same after lossy compression.
    UNSMEAR_ORIGIN_JPEG = 2,
    // Values in proportion to the light, from an instrument, a raw file or a renderer.
    UNSMEAR_ORIGIN_MEASURED = 3,
} UnsmearOrigin;

// A GPU with the kernels that have been compiled for it, or the CPU. Make one and keep it.
typedef struct UnsmearContext UnsmearContext;

// A point spread function: what the blur makes of one point of light.
typedef struct UnsmearPsf UnsmearPsf;

// Settings, with the plan of their last run. Another image of the same size reuses that plan.
typedef struct UnsmearRestorer UnsmearRestorer;

// Pixels that the caller owns. Every field after `sample` may be left at 0.
typedef struct UnsmearImage {
    // The first sample of the top left pixel. Only an output is written to.
    void *data;
    uint32_t width;
    uint32_t height;
    // This counts any alpha. Three others are colours, and any other number are restored one by one.
    uint32_t channels;
    // An UnsmearSample.
    uint32_t sample;
    // An UnsmearAlpha.
    uint32_t alpha;
    // An UnsmearOrder.
    uint32_t order;
    // An UnsmearOrigin.
    uint32_t origin;
    // The bytes from a row to the one below it, which may be negative. With 0, rows have no gaps.
    ptrdiff_t row_stride;
    // The bytes from a pixel to the one on its right. With 0, it is the size of all a pixel's samples.
    ptrdiff_t pixel_stride;
    // The bytes from a channel to the next. With 0, it is the size of one sample.
    ptrdiff_t channel_stride;
} UnsmearImage;

// Is told the share of the work that is done, from 0 to 1, many times a second and on the calling
// thread. It returns true to go on, or false to cancel. It must not throw, or jump out.
typedef bool (*UnsmearProgress)(void *user, float share);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *unsmear_version(void);

// With a NULL `adapter`, opens the best GPU, or takes the CPU if there is none. Otherwise that is
// "cpu", or a part of a GPU's name.
enum UnsmearStatus unsmear_context_new(const char *adapter, struct UnsmearContext **context);

// The GPU's name, or one such as "CPU (AVX2)". It lasts as long as the context.
const char *unsmear_context_name(const struct UnsmearContext *context);

// Its restorers go on working.
void unsmear_context_free(struct UnsmearContext *context);

// Finds the PSF from a blurred image. With a NULL `way` or "auto", the result is judged, and the
// status is UNSMEAR_STATUS_NO_BLUR if it cannot be trusted. The other ways give their best:
// "blind", "streak", "streak:X,Y", "stars", "moffat", "gaussian", "disk", "motion", "lens" and
// "turning".
// `progress` may be NULL.
enum UnsmearStatus unsmear_psf_find(const struct UnsmearContext *context,
                                    const struct UnsmearImage *image,
                                    const char *way,
                                    UnsmearProgress progress,
                                    void *user,
                                    struct UnsmearPsf **psf);

// Makes the PSF of a shape in pixels: "gaussian:SIGMA", "disk:RADIUS", "box:SIZE",
// "motion:LENGTH,DEGREES", "moffat:FWHM,BETA" or "airy:RADIUS". Decimals take a point in any locale.
enum UnsmearStatus unsmear_psf_from_shape(const char *shape, struct UnsmearPsf **psf);

// Makes a PSF from an opaque picture of a point of light, the same way up as the blurred image. A
// flat background is subtracted and the spot is centred; its description lists such repairs.
enum UnsmearStatus unsmear_psf_from_image(const struct UnsmearImage *image, struct UnsmearPsf **psf);

// Words for a user on what was found or done, which may be none. They last as long as the PSF.
const char *unsmear_psf_description(const struct UnsmearPsf *psf);

// Its taps, to show or to store: one plane of floats that sum to 1, or one for each channel. They
// last as long as the PSF, and must not be changed. A NULL PSF has NULL data.
struct UnsmearImage unsmear_psf_taps(const struct UnsmearPsf *psf);

void unsmear_psf_free(struct UnsmearPsf *psf);

// Makes a restorer whose settings are all automatic.
enum UnsmearStatus unsmear_restorer_new(const struct UnsmearContext *context,
                                        struct UnsmearRestorer **restorer);

// Sets "method", "boundary", "fidelity", "light", "precision" or "white" to one of its words, or
// "single_layer" to "true" or "false". A NULL `value` gives any setting its default again.
enum UnsmearStatus unsmear_restorer_set_text(struct UnsmearRestorer *restorer,
                                             const char *name,
                                             const char *value);

// Sets "amount", "strength", "noise", "gain", "black", "white", "lambda", "iterations" or "memory".
// Levels are in the input's units, and memory is in bytes. Ranges depend on the method, so the next
// run checks them.
enum UnsmearStatus unsmear_restorer_set_number(struct UnsmearRestorer *restorer,
                                               const char *name,
                                               double value);

// Restores `input`, which `psf` blurred, and returns when `output` is written.
//
// `output` has the input's size, channels and kind of alpha. It is either the input itself, or
// shares no sample with it. If its type of sample differs, values are scaled so that white stays white.
// `mask` may be NULL; it has the same size, and is white where to restore. `progress` may be NULL.
enum UnsmearStatus unsmear_restorer_run(struct UnsmearRestorer *restorer,
                                        const struct UnsmearPsf *psf,
                                        const struct UnsmearImage *input,
                                        const struct UnsmearImage *mask,
                                        const struct UnsmearImage *output,
                                        UnsmearProgress progress,
                                        void *user);

void unsmear_restorer_free(struct UnsmearRestorer *restorer);

// The cause of this thread's last failure and any remedy, in words for a user. It lasts until the
// thread's next failure, and is never NULL.
const char *unsmear_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* UNSMEAR_H */
