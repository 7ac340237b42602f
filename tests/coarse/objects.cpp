// C++: containers, iterators, lambdas and calls that may throw.
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <vector>

struct Cell {
    std::vector<double> values;
    double energy = 0;

    __attribute__((noinline)) void relax(double rate)
    {
        for (double &each : values) energy += each = each * rate + std::sin(each);
    }
};

struct Guard {
    ~Guard() { std::puts("unwound"); }
};

__attribute__((noinline)) void relax_all(std::vector<Cell> &cells, double rate)
{
    for (Cell &cell : cells) cell.relax(rate); // runs: threads, with all that it calls
}

__attribute__((noinline)) double looked_up(const std::vector<double> &table, const std::vector<int> &keys, std::vector<double> &out)
{
    Guard guard;
    double total = 0;
    auto term = [&](int key, int k) { return std::cos(table.at(key) + k); };
    for (std::size_t i = 0; i < keys.size(); i++) { // runs: work past an early exit undone
        double sum = 0;
        for (int k = 0; k < keys[i] % 9; k++) sum += term(keys[i], k);
        total += out[i] = sum;
    }
    return total;
}

__attribute__((noinline)) void with_temporaries(std::vector<double> &out, int width)
{
    for (std::size_t i = 0; i < out.size(); i++) { // runs: threads
        std::vector<double> row(width + i % 3);
        double *other = new double[width];
        for (int k = 0; k < width; k++) other[k] = std::sin(i + k), row[k / 2] += other[k / 3];
        out[i] = row[i % width] + other[i * 7 % width];
        delete[] other;
    }
}

volatile int size = 200;

int main()
{
    std::vector<Cell> cells(size);
    std::vector<double> table, out(size);
    std::vector<int> keys;
    for (volatile int i = 0; i < size; i = i + 1) cells[i].values.assign(i % 13, i * 0.1), keys.push_back(i * 7 % size);
    relax_all(cells, 0.5), relax_all(cells, 0.25);
    for (Cell &each : cells) table.push_back(each.energy);
    std::printf("%a\n", looked_up(table, keys, out));
    with_temporaries(out, size / 9), std::printf("%a %a\n", out[7], out[199]);
    keys[130] = 1000, table[5] = 3, out.assign(size, 1);
    try {
        looked_up(table, keys, out);
    } catch (const std::out_of_range &) {
        std::printf("%a %a %a\n", out[129], out[130], out[180]);
    }
}
