// Decodes PNG and JPEG files.
#pragma once

#include "client/command/paths.h"

// Rows of red, green and blue bytes. Grey is repeated, and alpha is dropped.
struct picture {
    int width, height;
    uint8_t *pixels; // for free(), whether or not decoding succeeded
    int orientation; // Exif's, from 1 to 8: how to turn it upright
};

// Goes by the contents, whatever the file is called.
bool picture_decode(const struct file_bytes *file, struct picture *picture, struct error *error);
