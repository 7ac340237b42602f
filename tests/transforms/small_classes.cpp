// A class with a destructor of its own is returned through memory, by calls that need a landing pad.
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <vector>

static int alive;

struct Pair {
    double x, y;
    Pair() : x(0), y(0) {}
    Pair(const double &x, const double &y) : x(x), y(y) {}
    Pair(const Pair &other) : x(other.x), y(other.y) {}
    ~Pair() {}
    Pair &operator=(const Pair &other) { return x = other.x, y = other.y, *this; }
};

struct Counted {
    Counted() { alive++; }
    ~Counted() { alive--; }
};

inline Pair operator+(const Pair &a, const Pair &b) { return Pair(a.x + b.x, a.y + b.y); }
inline Pair operator/(const Pair &a, const Pair &b) { return Pair(a.x / b.y, a.y / b.x); }

inline Pair checked(const Pair &a)
{
    if (a.x > 900) throw std::range_error("too far");
    return a;
}

__attribute__((noinline)) double midpoints(int n, const Pair *in, Pair *out)
{
    Pair kept;
    for (int i = 0; i < n; i++) { // expect: threads
        kept = (in[i] + in[i + 1]) / (in[i + 2] + Pair(1, 2));
        out[i] = kept + in[i] / kept;
    }
    return kept.y;
}

__attribute__((noinline)) void until_one_throws(int n, const Pair *in, Pair *out)
{
    Counted guard;
    for (int i = 0; i < n; i++) out[i] = checked(in[i] + in[i + 1]) / (in[i + 2] + Pair(1, 2));
}

volatile int size = 3000;

int main()
{
    std::vector<Pair> in(size + 2), out(size);
    for (volatile int i = 0; i < size + 2; i = i + 1) in[i] = Pair(1 + i * 0.25, std::sin(i) + 3);
    for (int n : { 0, 1, 700, +size }) {
        double sum = midpoints(n, in.data(), out.data());
        try {
            until_one_throws(n, in.data(), out.data());
        } catch (const std::range_error &) {
            sum += 1;
        }
        for (volatile int i = 0; i < size; i = i + 1) sum = sum * 0.99 + out[i].x - out[i].y;
        std::printf("%a %d\n", sum, alive);
    }
}
