// unsmear:restore, a GEGL operation, which makes it a filter in GIMP. gegl-op.h includes this file
// again for each use that it makes of the properties.

#ifdef GEGL_PROPERTIES

#include "properties.h"

#else

#define GETTEXT_PACKAGE "unsmear"
#define GEGL_OP_FILTER
#define GEGL_OP_NAME unsmear_restore
#define GEGL_OP_C_SOURCE restore.c

#include <glib/gi18n-lib.h>

#include <gegl-op.h>
#include <unsmear.h>

// GIMP shows the messages of this domain to its user.
#define LOG_DOMAIN "GEGL"

// What outlasts one rendering, so that moving a slider does not repeat the search.
typedef struct {
    UnsmearContext *context;
    UnsmearRestorer *restorer;
    // The way and the pixels of the last search, and the PSF that it found, if any.
    gchar *searched;
    UnsmearPsf *found;
} State;

typedef struct {
    GeglOperation *operation;
    gchar *label;
} Step;

static bool tell_progress(void *user, float share) {
    const Step *step = user;
    // To GEGL, 1 means that the whole operation is over.
    gegl_operation_progress(step->operation, MIN(share, 0.99), step->label);
    return true;
}

// The format with the colours and the alpha of another, and this type of sample.
static const Babl *format_like(const Babl *source, const Babl *type, gboolean is_linear) {
    const gboolean is_grey = (babl_get_model_flags(source) & BABL_MODEL_FLAG_GRAY) != 0;
    const char *linear = is_grey ? "Y" : "RGB";
    const char *curved = is_grey ? "Y'" : "R'G'B'";
    const char *alpha = babl_format_has_alpha(source) ? "A" : "";
    g_autofree gchar *name = g_strconcat(is_linear ? linear : curved, alpha, " ", babl_get_name(type), NULL);
    return babl_format_with_space(name, source);
}

// Whole numbers with a tone curve stay as they are stored, as the command would read them from a file.
// Anything else becomes floats with that curve.
static void prepare(GeglOperation *operation) {
    const Babl *source = gegl_operation_get_source_format(operation, "input");
    if (!source) source = babl_format("RGBA float");
    const Babl *type = babl_format_get_type(source, 0);
    const gboolean is_whole = type == babl_type("u8") || type == babl_type("u16");
    const gboolean is_kept = is_whole && !(babl_get_model_flags(source) & BABL_MODEL_FLAG_LINEAR);
    const Babl *format = format_like(source, is_kept ? type : babl_type("float"), FALSE);
    gegl_operation_set_format(operation, "input", format);
    gegl_operation_set_format(operation, "output", format);
}

// Floats in an editor are mostly a processed photo's, whose tone curve the library must be left to find.
// Only a picture of the light itself goes far past white.
static gboolean is_photo(const UnsmearImage *image) {
    const float *samples = image->data;
    const gsize count = (gsize)image->width * image->height * image->channels;
    for (gsize index = 0; index < count; index++) {
        if (samples[index] > 1.05F) return FALSE;
    }
    return TRUE;
}

static UnsmearSample sample_of(const Babl *format) {
    const Babl *type = babl_format_get_type(format, 0);
    if (type == babl_type("u8")) return UNSMEAR_SAMPLE_U8;
    return type == babl_type("u16") ? UNSMEAR_SAMPLE_U16 : UNSMEAR_SAMPLE_F32;
}

// The blur and the noise are measured on the whole picture, so it is restored in one piece.
static GeglRectangle whole_picture(GeglOperation *operation, const GeglRectangle *wanted) {
    const GeglRectangle *whole = gegl_operation_source_get_bounding_box(operation, "input");
    return whole && !gegl_rectangle_is_infinite_plane(whole) ? *whole : *wanted;
}

static GeglRectangle whole_input(GeglOperation *operation, const gchar *pad, const GeglRectangle *wanted) {
    (void)pad;
    return whole_picture(operation, wanted);
}

// The PSF's shape as the library reads it, or NULL if the blur is to be found.
static gchar *shape_of(const GeglProperties *o) {
    // Unlike printf, g_ascii_dtostr writes a decimal point in every locale.
    gchar first[G_ASCII_DTOSTR_BUF_SIZE];
    gchar second[G_ASCII_DTOSTR_BUF_SIZE];
    switch (o->blur) {
    case BLUR_MOTION:
        g_ascii_dtostr(first, sizeof first, o->length);
        g_ascii_dtostr(second, sizeof second, o->angle);
        return g_strdup_printf("motion:%s,%s", first, second);
    case BLUR_DEFOCUS:
        return g_strconcat("disk:", g_ascii_dtostr(first, sizeof first, o->radius), NULL);
    case BLUR_SOFT:
        return g_strconcat("gaussian:", g_ascii_dtostr(first, sizeof first, o->sigma), NULL);
    default:
        return NULL;
    }
}

// Leaves the PSF in the state. If there is none, only the first search of these pixels says why.
static UnsmearStatus find_blur(GeglOperation *operation, const UnsmearImage *image) {
    const GeglProperties *o = GEGL_PROPERTIES(operation);
    State *state = o->user_data;
    const char *way = o->blur == BLUR_EDGES ? "blind" : o->blur == BLUR_LIGHTS ? "streak" : "auto";
    const gsize bytes = (gsize)image->row_stride * image->height;
    g_autofree gchar *digest = g_compute_checksum_for_data(G_CHECKSUM_MD5, image->data, bytes);
    g_autofree gchar *search = g_strdup_printf("%s %ux%u %s", way, image->width, image->height, digest);
    if (g_strcmp0(search, state->searched) == 0) return UNSMEAR_STATUS_OK;

    g_free(state->searched);
    state->searched = g_steal_pointer(&search);
    unsmear_psf_free(state->found);
    Step step = {operation, "Finding the blur"};
    return unsmear_psf_find(state->context, image, way, tell_progress, &step, &state->found);
}

static UnsmearStatus restore(GeglOperation *operation, const UnsmearPsf *psf, const UnsmearImage *image) {
    const GeglProperties *o = GEGL_PROPERTIES(operation);
    UnsmearRestorer *restorer = ((State *)o->user_data)->restorer;
    const char *method =
        g_enum_get_value(g_type_class_peek(unsmear_method_get_type()), (gint)o->method)->value_nick;
    Step step = {operation, "Restoring"};
    UnsmearStatus status = unsmear_restorer_set_text(restorer, "method", method);
    if (!status) status = unsmear_restorer_set_number(restorer, "amount", o->amount);
    if (!status) status = unsmear_restorer_set_number(restorer, "strength", o->strength);
    if (!status) status = unsmear_restorer_run(restorer, psf, image, NULL, image, tell_progress, &step);
    return status;
}

// Restores the image in place, or leaves it as it is.
static UnsmearStatus sharpen(GeglOperation *operation, const UnsmearImage *image) {
    GeglProperties *o = GEGL_PROPERTIES(operation);
    if (!o->user_data) o->user_data = g_new0(State, 1);
    State *state = o->user_data;
    UnsmearStatus status = UNSMEAR_STATUS_OK;
    if (!state->context) status = unsmear_context_new(g_getenv("UNSMEAR_ADAPTER"), &state->context);
    if (!status && !state->restorer) status = unsmear_restorer_new(state->context, &state->restorer);
    if (status) return status;

    g_autofree gchar *shape = shape_of(o);
    UnsmearPsf *given = NULL;
    status = shape ? unsmear_psf_from_shape(shape, &given) : find_blur(operation, image);
    const UnsmearPsf *psf = shape ? given : state->found;
    if (psf) status = restore(operation, psf, image);
    unsmear_psf_free(given);
    return status;
}

static gboolean process(GeglOperation *operation, GeglBuffer *input, GeglBuffer *output,
                        const GeglRectangle *wanted, gint level) {
    (void)level;
    const GeglRectangle area = whole_picture(operation, wanted);
    const Babl *format = gegl_operation_get_format(operation, "output");
    const gsize row_bytes = (gsize)area.width * babl_format_get_bytes_per_pixel(format);
    g_autofree void *pixels = g_try_malloc_n(area.height, row_bytes);
    if (!pixels) {
        g_log(LOG_DOMAIN, G_LOG_LEVEL_MESSAGE,
              "Unsmear left the picture as it is: there is too little memory for it.");
        gegl_buffer_copy(input, &area, GEGL_ABYSS_NONE, output, &area);
        return TRUE;
    }
    UnsmearImage image = {
        .data = pixels,
        .width = area.width,
        .height = area.height,
        .channels = babl_format_get_n_components(format),
        .sample = sample_of(format),
        .alpha = babl_format_has_alpha(format) ? UNSMEAR_ALPHA_STRAIGHT : UNSMEAR_ALPHA_NONE,
        .row_stride = (ptrdiff_t)row_bytes,
    };
    gegl_buffer_get(input, &area, 1.0, format, pixels, GEGL_AUTO_ROWSTRIDE, GEGL_ABYSS_NONE);
    if (image.sample == UNSMEAR_SAMPLE_F32 && is_photo(&image)) {
        image.origin = UNSMEAR_ORIGIN_PHOTO;
    } else if (image.sample == UNSMEAR_SAMPLE_F32) {
        format = format_like(format, babl_type("float"), TRUE);
        gegl_buffer_get(input, &area, 1.0, format, pixels, GEGL_AUTO_ROWSTRIDE, GEGL_ABYSS_NONE);
    }
    gegl_operation_progress(operation, 0.0, "Unsmear");
    const UnsmearStatus status = sharpen(operation, &image);
    gegl_operation_progress(operation, 1.0, "Unsmear");
    if (status) {
        const char *advice = status == UNSMEAR_STATUS_NO_BLUR
                                 ? " To restore it all the same, choose another kind of blur."
                                 : "";
        g_log(LOG_DOMAIN, G_LOG_LEVEL_MESSAGE, "Unsmear left the picture as it is: %s.%s",
              unsmear_last_error(), advice);
    }
    gegl_buffer_set(output, &area, 0, format, pixels, GEGL_AUTO_ROWSTRIDE);
    return TRUE;
}

static void finalize(GObject *object) {
    State *state = GEGL_PROPERTIES(object)->user_data;
    if (state) {
        unsmear_psf_free(state->found);
        unsmear_restorer_free(state->restorer);
        unsmear_context_free(state->context);
        g_free(state->searched);
        g_free(state);
    }
    G_OBJECT_CLASS(gegl_op_parent_class)->finalize(object);
}

static void gegl_op_class_init(GeglOpClass *class) {
    GeglOperationClass *operation = GEGL_OPERATION_CLASS(class);
    G_OBJECT_CLASS(class)->finalize = finalize;
    GEGL_OPERATION_FILTER_CLASS(class)->process = process;
    operation->prepare = prepare;
    operation->get_required_for_output = whole_input;
    operation->get_invalidated_by_change = whole_input;
    operation->get_cached_region = whole_picture;
    // The library shares the work among threads itself.
    operation->threaded = FALSE;

    gegl_operation_class_set_keys(operation, "name", "unsmear:restore", "title", "Unsmear", NULL);
    gegl_operation_class_set_key(operation, "description", "Undo camera shake and soft focus");
    gegl_operation_class_set_key(operation, "categories", "enhance:sharpen");
    gegl_operation_class_set_key(operation, "gimp:menu-path", "<Image>/Filters/Enhance");
    gegl_operation_class_set_key(operation, "gimp:menu-label", "Unsmear...");
}

#endif
