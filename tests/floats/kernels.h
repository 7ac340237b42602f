typedef void kernel(int n, const double *x, double *y);
kernel masked, padded, speculated, rounded, product, moved, whole;
