// Written by tagforge. {{ top.name }} behind CMSSW's hls4mlEmulator interface.
// The model's hash is {{ top.model_hash }}.
//
// prepare_input takes a pointer to {{ top.inputs | length }} physical values, as double, float or input_t (below):
{% for port in top.inputs %}
//   [{{ loop.index0 }}] {{ port.name }}
{% endfor %}
// read_result takes a pointer to room for {{ top.outputs | length }} values, as double or result_t:
{% for port in top.outputs %}
//   [{{ loop.index0 }}] {{ port.name }}
{% endfor %}
#include <any>
#include <cmath>
#include <stdexcept>
#include <string>

#include <ap_fixed.h>
#include <emulator.h>

// Other models share the process, perhaps under the same name. The top function is private to this file,
// and the namespace of the weights carries the model's hash.
static void {{ top.name }}(
{% for port in top.inputs %}
    {{ port.type }},
{% endfor %}
{% for port in top.outputs %}
    {{ port.type }} &{{ "," if not loop.last else ");" }}
{% endfor %}
#define {{ top.namespace }} {{ top.name }}_{{ version }}
#define {{ top.name }}_blackbox {{ top.name }}_{{ version }}_blackbox
#include "../hls/{{ top.name }}.cpp"

namespace {{ top.name }}_{{ version }} {
namespace emulation {

typedef {{ input_t }} input_t;
typedef {{ result_t }} result_t;

class Emulator : public hls4mlEmulator::Model {
  public:
    void prepare_input(std::any input) override {
        if (!take<double>(input) && !take<float>(input) && !take<input_t>(input))
            throw std::invalid_argument("{{ top.name }}: the input must be a double*, a float* or a {{ input_t }}*");
    }

    void predict() override {
        ::{{ top.name }}({% for _ in top.inputs %}x{{ loop.index0 }}, {% endfor %}{% for _ in top.outputs %}y{{ loop.index0 }}{{ ", " if not loop.last }}{% endfor %});
    }

    void read_result(std::any result) override {
        if (!give<double>(result) && !give<result_t>(result))
            throw std::invalid_argument("{{ top.name }}: the result must be a double* or a {{ result_t }}*");
    }

  private:
    template <class T> bool take(const std::any &input) {
        const T *values = nullptr;
        if (const auto found = std::any_cast<T *>(&input))
            values = *found;
        if (const auto found = std::any_cast<const T *>(&input))
            values = *found;
        if (!values)
            return false;
        for (int k = 0; k < {{ top.inputs | length }}; k++)
            if (std::isnan(static_cast<double>(values[k])))
                throw std::invalid_argument("{{ top.name }}: input " + std::to_string(k) + " is NaN");
{% for port in top.inputs %}
        x{{ loop.index0 }} = values[{{ loop.index0 }}];
{% endfor %}
        return true;
    }

    template <class T> bool give(const std::any &result) const {
        const auto found = std::any_cast<T *>(&result);
        if (!found || !*found)
            return false;
{% for port in top.outputs %}
        (*found)[{{ loop.index0 }}] = T(y{{ loop.index0 }});
{% endfor %}
        return true;
    }

{% for port in top.inputs %}
    {{ port.type }} x{{ loop.index0 }} = 0;
{% endfor %}
{% for port in top.outputs %}
    {{ port.type }} y{{ loop.index0 }} = 0;
{% endfor %}
};

} // namespace emulation
} // namespace {{ top.name }}_{{ version }}

extern "C" hls4mlEmulator::Model *create_model() { return new {{ top.name }}_{{ version }}::emulation::Emulator; }

extern "C" void destroy_model(hls4mlEmulator::Model *model) { delete model; }
