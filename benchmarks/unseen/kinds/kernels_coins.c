// An in-place knapsack: which sums can be paid, and with how few coins.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    int most = 300000, coins = 3000, *fewest = malloc((most + 1) * sizeof *fewest);
    for (int sum = 0; sum <= most; sum++)
        fewest[sum] = sum ? 1 << 20 : 0;
    for (int coin = 0; coin < coins; coin++) {
        int value = 50 + rand() % 900;
        for (int sum = most; sum >= value; sum--)
            if (fewest[sum - value] + 1 < fewest[sum])
                fewest[sum] = fewest[sum - value] + 1;
    }
    printf("%d %d\n", fewest[most], fewest[most / 7]);
}
