# SPDX-License-Identifier: MIT
# Marks the C headers' plain comments for Doxygen: those before a declaration, and those after one.
1,2b
# Sphinx cannot link to an anonymous union, so its members become the struct's.
/^ +(__extension__ )?union \{/,/^ +\};/{/union \{|^ +\};/d}
s,^(\s*)/\*,\1/**,
t
s,(\s)/\* ,\1/**< ,
s,([;\,]\s+)// ,\1///< ,
