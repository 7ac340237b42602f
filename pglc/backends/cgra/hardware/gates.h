// A netlist of cells in the place of Verilator's model, so that every change of every net can be counted.
// There are no delays, and so no glitches. A clock's net holds whether it ticks in this cycle.
#include <fstream>
#include <map>
#include <string>
#include <vector>

class Model {
    using Nets = std::vector<int32_t>;
    struct Gate {
        uint64_t table;
        int32_t output, inputs[6], padding;
    };
    struct Flop {
        int32_t clock, data, state;
    };
    // One port of a macro, which is read as one step among the gates.
    struct Port {
        Nets reads, read_at, read_data, writes, write_at, write_data;
        int32_t memory, part, last_read = -1;
        double pj_per_bit;
    };
    struct Pin {
        Nets nets;
        int32_t is_output;
        uint8_t bytes[1024];
    };

    std::ifstream file{ NETLIST, std::ios::binary };
    std::vector<Gate> gates = list<Gate>();
    std::vector<Flop> flops = list<Flop>();
    std::vector<double> weights = list<double>(); // the picojoules of a change
    Nets parts = list<int32_t>(), clocks = list<int32_t>();
    std::vector<Port> ports;
    std::map<std::string, Pin> pins;
    std::vector<std::vector<uint8_t>> memories;
    std::vector<uint8_t> values = std::vector<uint8_t>(weights.size()), is_stale;
    Nets order, first_reader, readers; // steps by rank, and the ranks that read each net
    bool was_high = false;

    template <typename Item> std::vector<Item> list()
    {
        int64_t bytes;
        file.read(reinterpret_cast<char *>(&bytes), sizeof bytes);
        std::vector<Item> items(bytes / sizeof(Item));
        file.read(reinterpret_cast<char *>(items.data()), bytes);
        return items;
    }

    void set(int32_t net, uint8_t value)
    {
        if (values[net] == value)
            return;
        values[net] = value;
        picojoules[parts[net]] += parts[net] == CLOCK_PART ? 0 : weights[net];
        for (int32_t at = first_reader[net]; at < first_reader[net + 1]; at++)
            is_stale[readers[at]] = 1;
    }

    size_t number(const Nets &nets) const
    {
        size_t found = 0;
        for (size_t bit = 0; bit < nets.size(); bit++)
            found |= size_t{ values[nets[bit]] } << bit;
        return found;
    }

    void settle()
    {
        for (uint8_t *at = is_stale.data(), *end = at + is_stale.size(); (at = static_cast<uint8_t *>(memchr(at, 1, end - at)));) {
            *at = 0;
            const size_t step = order[at - is_stale.data()];
            if (step < gates.size()) {
                int row = 0;
                for (int bit = 0; bit < 6; bit++)
                    row |= values[gates[step].inputs[bit]] << bit;
                set(gates[step].output, gates[step].table >> row & 1);
                continue;
            }
            const Port &port = ports[step - gates.size()];
            const size_t width = port.read_data.size(), start = number(port.read_at) * width;
            for (size_t bit = 0; bit < width; bit++)
                set(port.read_data[bit], number(port.reads) && memories[port.memory][start + bit]);
        }
    }

    // Each step comes after those whose outputs it reads.
    void rank()
    {
        const size_t steps = gates.size() + ports.size();
        Nets driver(values.size(), -1), marks(steps);
        const auto each_input = [&](size_t step, auto visit) {
            if (step < gates.size())
                std::for_each(gates[step].inputs, gates[step].inputs + 6, [&](int32_t net) { net > 1 ? visit(net) : void(); });
            else
                for (const Nets *nets : { &ports[step - gates.size()].reads, &ports[step - gates.size()].read_at })
                    std::for_each(nets->begin(), nets->end(), visit);
        };
        for (size_t step = 0; step < steps; step++)
            for (int32_t net : step < gates.size() ? Nets{ gates[step].output } : ports[step - gates.size()].read_data)
                driver[net] = step;
        const auto place = [&](auto &place, int32_t step) -> void {
            if (step < 0 || marks[step] == 2)
                return;
            if (marks[step]++)
                fputs("pglc: the netlist has a combinational loop\n", stderr), exit(1);
            each_input(step, [&](int32_t net) { place(place, driver[net]); });
            marks[step] = 2;
            order.push_back(step);
        };
        first_reader.resize(values.size() + 1);
        for (size_t step = 0; step < steps; step++) {
            place(place, step);
            each_input(step, [&](int32_t net) { first_reader[net]++; });
        }
        for (size_t net = 0; net < values.size(); net++)
            first_reader[net + 1] += first_reader[net];
        readers.resize(first_reader.back());
        for (size_t at = 0; at < steps; at++) {
            each_input(order[at], [&](int32_t net) { readers[--first_reader[net]] = at; });
            if (size_t(order[at]) >= gates.size())
                port_ranks.push_back(at);
        }
        is_stale.assign(steps, 1);
    }
    Nets port_ranks;

    // A read costs nothing while the port stays on one word.
    void tick_memories()
    {
        for (Port &port : ports) {
            const size_t width = port.read_data.size(), part = width / port.writes.size();
            const int32_t read = number(port.reads) ? number(port.read_at) : -1;
            size_t bits = read >= 0 && read != port.last_read ? width : 0;
            port.last_read = read;
            for (size_t at = 0; at < port.writes.size(); at++)
                for (size_t bit = at * part; values[port.writes[at]] && bit < (at + 1) * part; bit++, bits++)
                    memories[port.memory][number(port.write_at) * width + bit] = values[port.write_data[bit]];
            picojoules[port.part] += bits * port.pj_per_bit;
        }
        for (int32_t at : port_ranks)
            is_stale[at] = 1;
    }

    void tick()
    {
        std::vector<std::pair<int32_t, uint8_t>> changes;
        for (const Flop &flop : flops)
            if (values[flop.clock] && values[flop.data] != values[flop.state])
                changes.emplace_back(flop.state, values[flop.data]);
        for (int32_t net : clocks)
            picojoules[CLOCK_PART] += 2 * values[net] * weights[net];
        tick_memories();
        for (auto [net, value] : changes)
            set(net, value);
    }

public:
    static inline double picojoules[PARTS];

    Model()
    {
        for (std::vector<double> head; !(head = list<double>()).empty();) {
            ports.push_back({ list<int32_t>(), list<int32_t>(), list<int32_t>(), list<int32_t>(), list<int32_t>(), list<int32_t>(),
                              int32_t(head[0]), int32_t(head[1]), -1, head[2] });
            memories.resize(ports.back().memory + 1);
            memories.back().resize(ports.back().read_data.size() << ports.back().read_at.size());
        }
        for (std::vector<char> name; !(name = list<char>()).empty();)
            pins[{ name.begin(), name.end() }] = { list<int32_t>(), list<int32_t>()[0], {} };
        rank();
        set(1, 1);
        set(pins["clk"].nets[0], 1);
    }

    uint8_t *pin(const char *name) { return pins.at(name).bytes; }
    void start_counting() { std::fill_n(picojoules, PARTS, 0.0); }

    void eval()
    {
        const bool is_high = *pin("clk");
        if (is_high && !was_high)
            tick();
        was_high = is_high;
        for (auto &[name, pin] : pins)
            for (size_t bit = 0; !is_high && !pin.is_output && name != "clk" && bit < pin.nets.size(); bit++)
                set(pin.nets[bit], pin.bytes[bit / 8] >> bit % 8 & 1);
        settle();
        for (auto &[name, pin] : pins)
            for (size_t bit = 0; pin.is_output && bit < pin.nets.size(); bit++)
                pin.bytes[bit / 8] = (pin.bytes[bit / 8] & ~(1 << bit % 8)) | values[pin.nets[bit]] << bit % 8;
    }
};

// By part, since the end of the reset.
extern "C" __attribute__((visibility("default"))) const double *pglc_cgra_picojoules(int32_t *count)
{
    *count = PARTS;
    return Model::picojoules;
}
