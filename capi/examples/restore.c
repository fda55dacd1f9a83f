// Finds the blur of a photo and undoes it. The files are binary PPM, which needs no other library.
//
//     cc restore.c $(pkg-config --cflags --libs unsmear) -o restore
//     ./restore blurred.ppm sharp.ppm

#include <stdio.h>
#include <stdlib.h>
#include <unsmear.h>

static size_t bytes_of(const UnsmearImage *image) {
    return (size_t)image->width * image->height * image->channels;
}

static bool read_ppm(const char *path, UnsmearImage *image) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    *image = (UnsmearImage){.channels = 3, .sample = UNSMEAR_SAMPLE_U8};
    unsigned white = 0;
    int fields = fscanf(file, "P6 %5u %5u %5u%*c", &image->width, &image->height, &white);
    if (fields == 3 && white == 255) image->data = malloc(bytes_of(image));
    bool is_read = image->data && fread(image->data, bytes_of(image), 1, file) == 1;
    fclose(file);
    return is_read;
}

static bool write_ppm(const char *path, const UnsmearImage *image) {
    FILE *file = fopen(path, "wb");
    if (!file) return false;
    fprintf(file, "P6\n%u %u\n255\n", image->width, image->height);
    bool is_written = fwrite(image->data, bytes_of(image), 1, file) == 1;
    return fclose(file) == 0 && is_written;
}

// Returning false would cancel.
static bool show_progress(void *label, float share) {
    fprintf(stderr, "%s %3.0f%%\r", (const char *)label, 100 * share);
    return true;
}

// Restores the image in place. One that is sharp already stays as it is.
static bool sharpen(const UnsmearImage *image) {
    UnsmearContext *context = NULL;
    UnsmearPsf *psf = NULL;
    UnsmearRestorer *restorer = NULL;

    // Success is 0, so each step runs only if those before it have succeeded.
    UnsmearStatus status = unsmear_context_new(NULL, &context);
    if (!status) status = unsmear_psf_find(context, image, "auto", show_progress, "finding", &psf);
    if (!status) status = unsmear_restorer_new(context, &restorer);
    if (!status) status = unsmear_restorer_run(restorer, psf, image, NULL, image, show_progress, "restoring");
    fprintf(stderr, "%-14s\n", status ? unsmear_last_error() : unsmear_psf_description(psf));

    unsmear_restorer_free(restorer);
    unsmear_psf_free(psf);
    unsmear_context_free(context);
    return status == UNSMEAR_STATUS_OK || status == UNSMEAR_STATUS_NO_BLUR;
}

int main(int count, char **arguments) {
    if (count != 3) {
        fprintf(stderr, "usage: restore BLURRED.ppm SHARP.ppm\n");
        return EXIT_FAILURE;
    }
    UnsmearImage image = {0};
    int outcome = EXIT_FAILURE;
    if (!read_ppm(arguments[1], &image)) {
        fprintf(stderr, "cannot read %s as a binary PPM file of 8 bits with no comments\n", arguments[1]);
    } else if (sharpen(&image)) {
        outcome = write_ppm(arguments[2], &image) ? EXIT_SUCCESS : EXIT_FAILURE;
        if (outcome == EXIT_FAILURE) perror(arguments[2]);
    }
    free(image.data);
    return outcome;
}
