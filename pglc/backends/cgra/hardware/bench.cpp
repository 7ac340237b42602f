// The test bench: a model of external memory around the array, and the function by which pglc's runtime drives it.
// Link it into a program that was built with --target=cgra, and every launch runs on the hardware.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>

#include "design.h"
extern "C" {
#include "cgra_device.h"
}

#ifdef CGRA_GATES
#include "gates.h"
#define PIN(name) (*top.pin(#name))
#else
#include "Vcgra.h"
#define PIN(name) (*reinterpret_cast<uint8_t *>(&top.name))
using Model = Vcgra;
double sc_time_stamp() { return 0; }
#endif

namespace {

template <typename Number> Number number_at(const uint8_t &pin)
{
    Number value;
    memcpy(&value, &pin, sizeof value);
    return value;
}

// It moves DMA_BYTES_PER_CYCLE, in whole bursts, and answers LATENCY cycles after it has taken a request.
struct Memory {
    int bytes;
    uint8_t &valid, &ready, &write, &last, &address, &tag, &length, &data, &strobes, &answered, &answer, &answer_tag;
    struct Answer {
        int64_t due;
        uint64_t tag;
        uint8_t data[BEAT_BYTES];
    };
    std::deque<Answer> answers = {};
    int64_t run_bytes = 0, waited = 0;
    uint64_t readable_page = 0;

    // A tile's box may pass the end of an array. A bus would answer that with an error, and DMA would go on.
    bool is_readable(const cgra_port &port, uint64_t at)
    {
        if (at / 4096 + 1 != readable_page && !port.is_readable(reinterpret_cast<const void *>(at), 1))
            return false;
        readable_page = at / 4096 + 1;
        return true;
    }

    void take(const cgra_port &port, int64_t now)
    {
        Answer made = { now + LATENCY, number_at<uint64_t>(tag), {} };
        for (int at = 0; at < bytes; at++) {
            const uint64_t place = number_at<uint64_t>(address) + at;
            if (!((&strobes)[at / 8] >> at % 8 & 1))
                continue;
            if (write)
                *reinterpret_cast<uint8_t *>(place) = (&data)[at];
            else if (is_readable(port, place))
                made.data[at] = *reinterpret_cast<const uint8_t *>(place);
        }
        answers.push_back(made);
    }

    void serve(const cgra_port &port, int64_t now)
    {
        ready = 0;
        if (valid) {
            const int64_t all = run_bytes + number_at<uint16_t>(length);
            const int64_t owed = (last ? (all + BURST_BYTES - 1) / BURST_BYTES * BURST_BYTES : all) - run_bytes;
            if ((ready = ++waited * DMA_BYTES_PER_CYCLE >= owed)) {
                take(port, now);
                run_bytes = last ? 0 : all;
                waited = 0;
            }
        }
        if ((answered = !answers.empty() && answers.front().due == now)) {
            memcpy(&answer_tag, &answers.front().tag, sizeof(uint64_t));
            memcpy(&answer, answers.front().data, bytes);
            answers.pop_front();
        }
    }
};

#define MEMORY(name, bytes)                                                                                              \
    Memory name = { bytes, PIN(name##_valid), PIN(name##_ready), PIN(name##_write), PIN(name##_last), PIN(name##_address), \
                    PIN(name##_tag), PIN(name##_length), PIN(name##_data), PIN(name##_strobes), PIN(name##_answered),      \
                    PIN(name##_answer), PIN(name##_answer_tag) }

struct Bench {
    Model top;
    MEMORY(dma, BEAT_BYTES);
    MEMORY(array, WORD_BYTES);
    int64_t now = 0;

    void clock(uint8_t level)
    {
        PIN(clk) = level;
        top.eval();
    }

    Bench()
    {
        PIN(command_valid) = PIN(verb) = PIN(dma_answered) = PIN(array_answered) = 0;
        PIN(is_blank) = BANK_WORDS > 256; // simulated memory starts as zeros, so a long sweep would only take time
        for (int cycle = 0; cycle < 2 || !PIN(command_ready); cycle++) {
            PIN(reset) = cycle < 2;
            clock(0), clock(1);
        }
        PIN(reset) = 0;
#ifdef CGRA_GATES
        top.start_counting();
#endif
    }

    uint64_t send(cgra_port &port, const cgra_command &command)
    {
        PIN(command_valid) = 1, PIN(verb) = command.verb;
        memcpy(&PIN(command), &command.transfer, 128);
        if (command.verb == CGRA_START)
            dma.readable_page = array.readable_page = 0;
        for (;;) {
            dma.serve(port, now), array.serve(port, now);
            clock(0);
            const bool is_taken = PIN(command_ready);
            const uint64_t answer = number_at<uint64_t>(PIN(answer));
            port.cycles++, now++;
            port.steady_cycles += PIN(is_steady), port.drain_cycles += PIN(is_draining), port.stall_cycles += PIN(is_stalled);
            clock(1);
            if (is_taken)
                return answer;
        }
    }
};

} // namespace

extern "C" uint64_t pglc_cgra_hardware(cgra_port *port, const cgra_command *command)
{
    if (port->design != DESIGN) {
        fputs("pglc: this program was compiled for another CGRA than the one that it is linked with\n", stderr);
        exit(1);
    }
    thread_local Bench bench;
    return bench.send(*port, *command);
}
