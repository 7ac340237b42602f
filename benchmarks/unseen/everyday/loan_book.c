// Values a book of loans under several paths of the interest rate.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { double principal, rate; int months; } Loan;

static double present_value(const Loan *loan, double shift)
{
    double monthly = loan->rate / 12, balance = loan->principal, value = 0;
    double payment = balance * monthly / (1 - pow(1 + monthly, -loan->months));
    for (int month = 1; month <= loan->months; month++) {
        double prepaid = balance * 0.002 * exp(-20 * shift);
        balance += balance * monthly - payment - prepaid;
        value += (payment + prepaid) * exp(-(0.03 + shift) * month / 12);
        if (balance <= 0)
            break;
    }
    return value;
}

int main(void)
{
    int count = 60000;
    Loan *book = malloc(count * sizeof *book);
    for (int i = 0; i < count; i++)
        book[i] = (Loan){ 50000 + rand() % 400000, 0.02 + rand() % 500 / 1e4, 120 + rand() % 240 };
    for (int path = -4; path <= 4; path++) {
        double total = 0;
        for (int i = 0; i < count; i++)
            total += present_value(&book[i], path * 0.005);
        printf("%+d: %.6f\n", path, total);
    }
}
