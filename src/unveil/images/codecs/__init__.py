"""One module a format, each with `size(data)`, `decode(data)` and `encode(photo, format)`.

Libraries code the bare pixels. The metadata is moved around them byte for byte, because the same
libraries drop or rewrite whatever they do not understand.
"""
