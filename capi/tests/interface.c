// The interface as a host meets it. The argument names the adapter.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unsmear.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define SUCCEEDS(call) CHECK((call) == UNSMEAR_STATUS_OK)
#define REFUSES(call, words) CHECK((call) == UNSMEAR_STATUS_BAD_INPUT && strstr(unsmear_last_error(), words))

enum { WIDTH = 56, HEIGHT = 48, PIXELS = WIDTH * HEIGHT, SAMPLES = 3 * PIXELS, SHAKE = 5 };

static UnsmearContext *context;
static UnsmearRestorer *restorer;
static UnsmearPsf *psf;
// These are packed RGB: boxes, the same shaken sideways, and what the restorer makes of that.
static uint8_t sharp[SAMPLES], blurred[SAMPLES], expected[SAMPLES];

static void check(bool holds, const char *condition, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nthe last error was: %s\n", line, condition, unsmear_last_error());
    exit(EXIT_FAILURE);
}

static UnsmearImage image_of(void *data, uint32_t channels, UnsmearSample sample) {
    return (UnsmearImage){
        .data = data, .width = WIDTH, .height = HEIGHT, .channels = channels, .sample = sample};
}

static UnsmearImage photo(void *data) { return image_of(data, 3, UNSMEAR_SAMPLE_U8); }

static UnsmearStatus run(UnsmearImage input, UnsmearImage output) {
    return unsmear_restorer_run(restorer, psf, &input, NULL, &output, NULL, NULL);
}

static int scene(int x, int y, int channel) {
    return 40 + 22 * (((x + 7) / 7 * (2 + channel) + y / 9 * 3) % 8);
}

static void draw_pictures(void) {
    for (int i = 0; i < SAMPLES; i++) {
        int x = i / 3 % WIDTH;
        int y = i / 3 / WIDTH;
        int sum = 0;
        for (int step = -SHAKE / 2; step <= SHAKE / 2; step++) sum += scene(x + step, y, i % 3);
        sharp[i] = (uint8_t)scene(x, y, i % 3);
        blurred[i] = (uint8_t)((sum + SHAKE / 2) / SHAKE);
    }
}

static double squared_error(const uint8_t *picture) {
    double sum = 0;
    for (int i = 0; i < SAMPLES; i++) sum += pow(picture[i] - sharp[i], 2);
    return sum;
}

static void the_default_and_a_chosen_method_restore(void) {
    uint8_t by_default[SAMPLES];
    SUCCEEDS(run(photo(blurred), photo(by_default)));
    CHECK(squared_error(by_default) < 0.5 * squared_error(blurred));
    SUCCEEDS(unsmear_restorer_set_text(restorer, "method", "wiener"));
    SUCCEEDS(unsmear_restorer_set_number(restorer, "iterations", 4));
    SUCCEEDS(run(photo(blurred), photo(expected)));
    CHECK(squared_error(expected) < 0.5 * squared_error(blurred));
    CHECK(memcmp(expected, by_default, SAMPLES) != 0);
}

static void padded_bgra_from_the_bottom_is_restored_in_place(void) {
    enum { ROW = 4 * WIDTH + 5, GAP = 255 };
    uint8_t *memory = malloc((size_t)HEIGHT * ROW);
    memset(memory, GAP, (size_t)HEIGHT * ROW);
    uint8_t *top = &memory[(size_t)(HEIGHT - 1) * ROW];
    for (int i = 0; i < SAMPLES; i++)
        top[-(i / 3 / WIDTH) * ROW + 4 * (i / 3 % WIDTH) + 2 - i % 3] = blurred[i];
    UnsmearImage image = image_of(top, 4, UNSMEAR_SAMPLE_U8);
    image.alpha = UNSMEAR_ALPHA_STRAIGHT;
    image.order = UNSMEAR_ORDER_BGR;
    image.row_stride = -ROW;
    SUCCEEDS(run(image, image));
    for (int y = 0; y < HEIGHT; y++) {
        for (int byte = 0; byte < ROW; byte++) {
            bool is_colour = byte < 4 * WIDTH && byte % 4 < 3;
            CHECK(top[byte - y * ROW] ==
                  (is_colour ? expected[3 * (y * WIDTH + byte / 4) + 2 - byte % 4] : GAP));
        }
    }
    free(memory);
}

static void white_stays_white_in_planes_of_other_types(void) {
    uint16_t words[SAMPLES];
    float planes[3][PIXELS];
    UnsmearImage planar = image_of(planes, 3, UNSMEAR_SAMPLE_F32);
    planar.pixel_stride = sizeof(float);
    planar.channel_stride = sizeof planes[0];
    SUCCEEDS(run(photo(blurred), planar));
    SUCCEEDS(run(photo(blurred), image_of(words, 3, UNSMEAR_SAMPLE_U16)));
    for (int i = 0; i < SAMPLES; i++) {
        double share = fmin(fmax(planes[i % 3][i / 3], 0), 1);
        CHECK(fabs(255 * share - expected[i]) < 0.501 && fabs(65535 * share - words[i]) < 0.51);
    }
}

static void measurements_keep_their_units_and_their_holes(void) {
    uint16_t words[PIXELS];
    float floats[PIXELS];
    for (size_t i = 0; i < PIXELS; i++) floats[i] = words[i] = (uint16_t)(20 * blurred[3 * i]);
    floats[100] = NAN;
    SUCCEEDS(run(image_of(words, 1, UNSMEAR_SAMPLE_U16), image_of(words, 1, UNSMEAR_SAMPLE_U16)));
    SUCCEEDS(run(image_of(floats, 1, UNSMEAR_SAMPLE_F32), image_of(floats, 1, UNSMEAR_SAMPLE_F32)));
    CHECK(isnan(floats[100]));
    floats[100] = words[100];
    double before = 0, in_words = 0, in_floats = 0;
    for (size_t i = 0; i < PIXELS; i++) {
        double truth = 20.0 * sharp[3 * i];
        before += pow(20.0 * blurred[3 * i] - truth, 2);
        in_words += pow(words[i] - truth, 2);
        in_floats += pow(floats[i] - truth, 2);
    }
    CHECK(in_words < 0.5 * before && in_floats < 0.5 * before);
}

static void alpha_stays_and_what_is_transparent_does_not_spread(void) {
    enum { HIDDEN = 4 * WIDTH };
    float straight[PIXELS][2], premultiplied[PIXELS][2];
    for (size_t i = 0; i < PIXELS; i++) {
        straight[i][0] = i < HIDDEN ? 9.0F : (float)blurred[3 * i] / 255;
        straight[i][1] = premultiplied[i][1] = i < HIDDEN ? 0.0F : i % 2 ? 0.5F : 1.0F;
        premultiplied[i][0] = straight[i][0] * straight[i][1];
    }
    UnsmearImage image = image_of(straight, 2, UNSMEAR_SAMPLE_F32);
    image.alpha = UNSMEAR_ALPHA_STRAIGHT;
    SUCCEEDS(run(image, image));
    image.data = premultiplied;
    image.alpha = UNSMEAR_ALPHA_PREMULTIPLIED;
    SUCCEEDS(run(image, image));
    for (size_t i = 0; i < PIXELS; i++) {
        CHECK(straight[i][1] == (i < HIDDEN ? 0.0F : i % 2 ? 0.5F : 1.0F));
        CHECK(premultiplied[i][0] == straight[i][0] * straight[i][1]);
        CHECK(i >= HIDDEN || straight[i][0] == 9.0F);
    }
}

static void a_mask_and_the_amount_hold_it_back(void) {
    uint8_t upper_half[PIXELS] = {0}, result[SAMPLES];
    memset(upper_half, 255, PIXELS / 2);
    UnsmearImage input = photo(blurred), output = photo(result),
                 mask = image_of(upper_half, 1, UNSMEAR_SAMPLE_U8);
    SUCCEEDS(unsmear_restorer_run(restorer, psf, &input, &mask, &output, NULL, NULL));
    for (int i = 0; i < SAMPLES; i++) CHECK(result[i] == (i < SAMPLES / 2 ? expected : blurred)[i]);
    SUCCEEDS(unsmear_restorer_set_number(restorer, "amount", 0));
    SUCCEEDS(run(input, output));
    CHECK(memcmp(result, blurred, SAMPLES) == 0);
    SUCCEEDS(unsmear_restorer_set_text(restorer, "amount", NULL));
    SUCCEEDS(run(input, output));
    CHECK(memcmp(result, expected, SAMPLES) == 0);
}

static bool follow(void *last, float share) {
    CHECK(share >= *(float *)last && share <= 1);
    *(float *)last = share;
    return true;
}

static bool cancel(void *user, float share) {
    (void)user, (void)share;
    return false;
}

static void progress_is_told_and_cancelling_loses_nothing(void) {
    uint8_t result[SAMPLES];
    memcpy(result, blurred, SAMPLES);
    UnsmearImage image = photo(result);
    CHECK(unsmear_restorer_run(restorer, psf, &image, NULL, &image, cancel, NULL) ==
          UNSMEAR_STATUS_CANCELLED);
    CHECK(memcmp(result, blurred, SAMPLES) == 0);
    float last = 0;
    SUCCEEDS(unsmear_restorer_run(restorer, psf, &image, NULL, &image, follow, &last));
    CHECK(last == 1 && memcmp(result, expected, SAMPLES) == 0);

    UnsmearPsf *found = psf;
    CHECK(unsmear_psf_find(context, &image, NULL, cancel, NULL, &found) == UNSMEAR_STATUS_CANCELLED &&
          !found);
}

static void stars_give_a_psf_and_a_blank_gives_none(void) {
    float sky[PIXELS];
    for (int i = 0; i < PIXELS; i++) {
        int x = i % WIDTH % 28 - 14;
        int y = i / WIDTH % 24 - 12;
        sky[i] = 100 + 1000 * exp2f((float)(x * x + y * y) / -2.25F) + (float)(i * i % 13) / 4;
    }
    UnsmearImage image = image_of(sky, 1, UNSMEAR_SAMPLE_F32);
    UnsmearPsf *found = NULL, *copy = NULL;
    float last = 0;
    SUCCEEDS(unsmear_psf_find(context, &image, "stars", follow, &last, &found));
    CHECK(last == 1 && strstr(unsmear_psf_description(found), "4 of them"));

    UnsmearImage taps = unsmear_psf_taps(found);
    double sum = 0;
    for (uint32_t i = 0; i < taps.width * taps.height; i++) sum += ((const float *)taps.data)[i];
    CHECK(taps.channels == 1 && fabs(sum - 1) < 1e-4);
    SUCCEEDS(unsmear_psf_from_image(&taps, &copy));
    UnsmearRestorer *for_stars = NULL;
    SUCCEEDS(unsmear_restorer_new(context, &for_stars));
    SUCCEEDS(unsmear_restorer_set_text(for_stars, "method", "richardson-lucy"));
    SUCCEEDS(unsmear_restorer_run(for_stars, copy, &image, NULL, &image, NULL, NULL));
    unsmear_restorer_free(for_stars);
    CHECK(sky[12 * WIDTH + 14] > 1500);
    unsmear_psf_free(copy);
    unsmear_psf_free(found);

    memset(sky, 0, sizeof sky);
    CHECK(unsmear_psf_find(context, &image, NULL, NULL, NULL, &found) == UNSMEAR_STATUS_NO_BLUR && !found);
}

static void bad_images_are_refused(void) {
    uint8_t result[SAMPLES];
    const UnsmearImage input = photo(blurred), output = photo(result);
    REFUSES(run(photo(NULL), output), "input: its `data` is NULL");
    REFUSES(run(image_of(blurred, 3, (UnsmearSample)0), output), "`sample` is 0");
    REFUSES(run(image_of(blurred, 0, UNSMEAR_SAMPLE_U8), output), "is empty");
    REFUSES(run(input, image_of(result, 1, UNSMEAR_SAMPLE_U8)), "must be 56x48x3");
    UnsmearImage odd = output;
    odd.row_stride = WIDTH;
    REFUSES(run(input, odd), "give them in bytes");
    odd.row_stride = PTRDIFF_MIN;
    REFUSES(run(input, odd), "give them in bytes");
    odd = input;
    odd.width = odd.height = UINT32_MAX;
    REFUSES(run(odd, output), "over the limit");
    odd.width = odd.height = 8;
    REFUSES(unsmear_restorer_run(restorer, psf, &input, &odd, &output, NULL, NULL), "the mask is 8x8");
}

static void bad_settings_and_nulls_are_refused(void) {
    uint8_t result[SAMPLES];
    const UnsmearImage input = photo(blurred), output = photo(result);
    REFUSES(unsmear_restorer_set_number(restorer, "strenght", 2), "`strength`");
    REFUSES(unsmear_restorer_set_number(restorer, "noise", NAN), "must be a number");
    REFUSES(unsmear_restorer_set_text(restorer, "method", "magic"), "`wiener`");
    REFUSES(unsmear_restorer_set_text(restorer, "method", "\xff"), "not UTF-8");
    SUCCEEDS(unsmear_restorer_set_text(restorer, "single_layer", "true"));
    SUCCEEDS(unsmear_restorer_set_number(restorer, "amount", 1.5));
    REFUSES(run(input, output), "from 0 to 1");
    SUCCEEDS(unsmear_restorer_set_number(restorer, "amount", 1));

    UnsmearPsf *made = NULL;
    UnsmearContext *opened = NULL;
    REFUSES(unsmear_psf_from_shape("blob:3", &made), "disk:RADIUS");
    REFUSES(unsmear_psf_from_shape(NULL, &made), "is NULL");
    REFUSES(unsmear_psf_from_shape("disk:3", NULL), "is NULL");
    REFUSES(unsmear_psf_find(context, &input, "guess", NULL, NULL, &made), "blind");
    REFUSES(unsmear_context_new("\xff", &opened), "not UTF-8");
    REFUSES(unsmear_restorer_run(NULL, psf, &input, NULL, &output, NULL, NULL), "restorer is NULL");
    REFUSES(unsmear_restorer_run(restorer, NULL, &input, NULL, &output, NULL, NULL), "PSF is NULL");
    CHECK(!unsmear_psf_taps(NULL).data && !*unsmear_psf_description(NULL) && !*unsmear_context_name(NULL));
    unsmear_psf_free(NULL);
}

static void a_restorer_outlives_its_context(void) {
    uint8_t result[SAMPLES];
    unsmear_context_free(context);
    SUCCEEDS(run(photo(blurred), photo(result)));
    CHECK(memcmp(result, expected, SAMPLES) == 0);
}

int main(int count, char **arguments) {
    draw_pictures();
    SUCCEEDS(unsmear_context_new(count > 1 ? arguments[1] : NULL, &context));
    SUCCEEDS(unsmear_restorer_new(context, &restorer));
    SUCCEEDS(unsmear_psf_from_shape("motion:5,0", &psf));
    printf("unsmear %s on %s\n", unsmear_version(), unsmear_context_name(context));

    // The first leaves the settings and the picture that the others go by.
    the_default_and_a_chosen_method_restore();
    padded_bgra_from_the_bottom_is_restored_in_place();
    white_stays_white_in_planes_of_other_types();
    measurements_keep_their_units_and_their_holes();
    alpha_stays_and_what_is_transparent_does_not_spread();
    a_mask_and_the_amount_hold_it_back();
    progress_is_told_and_cancelling_loses_nothing();
    stars_give_a_psf_and_a_blank_gives_none();
    bad_images_are_refused();
    bad_settings_and_nulls_are_refused();
    a_restorer_outlives_its_context();

    unsmear_psf_free(psf);
    unsmear_restorer_free(restorer);
    return EXIT_SUCCESS;
}
