# SPDX-License-Identifier: MIT
# Marks the C headers' plain comments for Doxygen: those before a declaration, and those after one.
1,2b
s,^(\s*)/\*,\1/**,
t
s,(\s)/\* ,\1/**< ,
s,([;\,]\s+)// ,\1///< ,
