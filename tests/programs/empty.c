/* A library that does nothing. */
typedef int nothing;
