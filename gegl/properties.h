// The operation's settings, in gegl-op.h's macros. GIMP makes the filter's dialog from them.
// clang-format off

enum_start(unsmear_blur)
    enum_value(BLUR_AUTO, "auto", "Find it, if that is safe")
    enum_value(BLUR_EDGES, "edges", "Best guess from edges")
    enum_value(BLUR_LIGHTS, "lights", "From the trails of lights")
    enum_value(BLUR_MOTION, "motion", "Straight motion")
    enum_value(BLUR_DEFOCUS, "defocus", "Out of focus")
    enum_value(BLUR_SOFT, "soft", "Soft")
enum_end(UnsmearBlur)

enum_start(unsmear_method)
    enum_value(METHOD_UNIFIED, "unified", "Any picture")
    enum_value(METHOD_IRESTNET, "irestnet", "Dim light")
    enum_value(METHOD_NBDN, "nbdn", "Night")
    enum_value(METHOD_TV, "tv", "Flat shapes")
    enum_value(METHOD_RICHARDSON_LUCY, "richardson-lucy", "Stars, cells")
    enum_value(METHOD_WIENER, "wiener", "Quick")
enum_end(UnsmearMethod)

property_double(amount, "Amount", 1.0)
    description("0 leaves the picture as it is, and 1 gives the whole restoration")
    value_range(0.0, 1.0)

property_enum(blur, "Blur", UnsmearBlur, unsmear_blur, BLUR_AUTO)
    description("How to find the blur, or its shape")

property_double(length, "Length", 9.0)
    description("How far the picture moved, in pixels")
    value_range(1.0, 150.0)
    ui_gamma(2.0)
    ui_meta("unit", "pixel-distance")
    ui_meta("visible", "blur {motion}")

property_double(angle, "Direction", 0.0)
    description("In degrees, anticlockwise from the horizontal")
    value_range(-180.0, 180.0)
    ui_meta("unit", "degree")
    ui_meta("direction", "ccw")
    ui_meta("visible", "blur {motion}")

property_double(radius, "Radius", 3.0)
    description("The radius in pixels of the disk that a point of light became")
    value_range(0.5, 40.0)
    ui_gamma(2.0)
    ui_meta("unit", "pixel-distance")
    ui_meta("visible", "blur {defocus}")

property_double(sigma, "Width", 1.2)
    description("The standard deviation of a Gaussian blur, in pixels")
    value_range(0.3, 12.0)
    ui_gamma(2.0)
    ui_meta("unit", "pixel-distance")
    ui_meta("visible", "blur {soft}")

property_enum(method, "Method", UnsmearMethod, unsmear_method, METHOD_UNIFIED)
    description("What the picture shows. Quick is for trying blurs out.")

property_double(strength, "Strength", 1.0)
    description("More gives finer detail, and more grain")
    value_range(0.25, 4.0)
    ui_gamma(2.0)
