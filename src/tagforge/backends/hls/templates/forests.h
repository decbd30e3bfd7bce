// Written by tagforge around conifer's files. The thresholds and leaves are in forest_*/parameters.h.
// conifer's names are global, so each forest is read into a namespace, after the headers that it includes.
{% if is_cut %}
// With TAGFORGE_FOREST=K only forest K is defined here, so that g++ can compile them one at a time.
{% endif %}
#include <ap_fixed.h>
#include <cstring>
#include <functional>

namespace {{ top.namespace }} {
{% for input_t, score_t in types %}
{% set k = loop.index0 %}

namespace forest_{{ k }} {
{% if is_cut %}
#if defined(TAGFORGE_FOREST) && TAGFORGE_FOREST != {{ k }}
typedef {{ input_t }} input_t;
typedef {{ score_t }} score_t;
void evaluate(input_t x[], score_t score[1]);
#else
{% endif %}
#include "forest_{{ k }}/BDT.cpp"
#undef BDT_H__
#undef BDT_PARAMS_H__

void evaluate(input_t x[n_features], score_t score[1]) {
    #pragma HLS INLINE
    bdt.decision_function(x, score);
}
{% if is_cut %}
#endif
{% endif %}
} // namespace forest_{{ k }}
{% endfor %}

} // namespace {{ top.namespace }}
