// Calls through pointers and virtual calls are tried against the file's own functions. Any other stops the chunk.
#include <cmath>
#include <cstdio>
#include <vector>

#define KEEP __attribute__((noinline))

struct Point { double x, y, z; };
struct Shape { virtual double distance(Point at) const = 0; };
struct Ball : Shape {
    double radius = 0.5;
    double distance(Point at) const override { return std::sqrt(at.x * at.x + at.y * at.y) - radius; }
};
struct Wave : Shape {
    double distance(Point at) const override { return at.y - std::sin(at.x + at.z); }
};
struct Noisy : Shape {
    double distance(Point at) const override { return std::printf("asked %a\n", at.x); }
};

KEEP void march(const std::vector<const Shape *> &shapes, std::vector<double> &image)
{
    for (size_t i = 0; i < image.size(); i++) { // runs: with all that it calls
        double least = 9;
        for (const Shape *each : shapes) least = std::fmin(least, each->distance({ i * 0.01, 0.3, least }));
        image[i] = least;
    }
}

static double bell(double x) { return std::exp(-x * x) * std::cos(x); }
static double ripple(double x) { return std::sin(x) * std::log(2 + x); }

KEEP double integral(double (*f)(double), int n)
{
    double sum = 0;
    for (int i = 0; i < n; i++) // runs: with all that it calls, its sums applied in order
        sum += f((i + 0.5) / n) + std::tan(i * 1e-4);
    return sum / n;
}

int main()
{
    Ball ball;
    Wave wave;
    Noisy noisy;
    std::vector<double> image(2000), small(5);
    march({ &ball, &wave, &ball }, image);
    march({ &wave, &noisy }, small);
    std::printf("%a %a %a\n", image[3], image[1999], small[4]);
    double (*volatile functions[])(double) = { bell, ripple, std::cbrt };
    for (volatile int i = 0; i < 3; i = i + 1) std::printf("%a\n", integral(functions[i], 5000));
}
