// A sequential part ahead: walks a list of bonds, and solves for each one's yield.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct bond { struct bond *next; double coupon, price, yield; int periods; };

int main(void)
{
    struct bond *bonds = NULL;
    for (int i = 0; i < 40000; i++) {
        struct bond *bond = malloc(sizeof *bond);
        *bond = (struct bond){ bonds, 1 + i % 7, 80 + i % 31, 0, 20 + i % 40 };
        bonds = bond;
    }
    for (struct bond *bond = bonds; bond; bond = bond->next) {
        double low = 0, high = 1;
        while (high - low > 1e-13) {
            double middle = (low + high) / 2, value = 100;
            for (int i = 0; i < bond->periods; i++)
                value = (value + bond->coupon) / (1 + middle);
            *(value > bond->price ? &low : &high) = middle;
        }
        bond->yield = low;
    }
    double total = 0;
    for (struct bond *bond = bonds; bond; bond = bond->next)
        total += bond->yield;
    printf("%.17g\n", total);
}
