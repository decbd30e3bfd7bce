// The fastjet-contrib side of substructure.py.
// Reads jets (a count, then px py pz E of each particle, all doubles) and writes one row of doubles per jet.
#include <cmath>
#include <cstdio>
#include <ctime>
#include <fastjet/ClusterSequence.hh>
#include <fastjet/contrib/Nsubjettiness.hh>
#include <fastjet/contrib/RecursiveSoftDrop.hh>
#include <fastjet/tools/Filter.hh>
#include <string>
#include <vector>

using namespace fastjet;
using namespace fastjet::contrib;
using Particles = std::vector<PseudoJet>;
using Row = std::vector<double>;

static std::vector<double> betas_for(int axes) {
    return axes < 6 ? std::vector<double>{0.5, 1, 2} : std::vector<double>{1, 2};
}

static double tau(const PseudoJet& jet, int axes, double beta) {
    return Nsubjettiness(axes, KT_Axes(), UnnormalizedMeasure(beta))(jet) / jet.pt();
}

static void each_tau(const Particles&, const PseudoJet& jet, Row& row) {
    for (int axes = 1; axes <= 6; ++axes)
        for (double beta : betas_for(axes)) row.push_back(tau(jet, axes, beta));
    row.push_back(tau(jet, 9, 1.5));
}

static void shared_clustering(const Particles& particles, const PseudoJet&, Row& row) {
    static const JetDefinition kt(kt_algorithm, JetDefinition::max_allowable_R, E_scheme, Best);
    static const UnnormalizedMeasure measures[] = {UnnormalizedMeasure(0.5), UnnormalizedMeasure(1),
                                                   UnnormalizedMeasure(2)};
    const ClusterSequence sequence(particles, kt);
    double pt = 0;
    for (int count = 1; count <= 6; ++count) {
        const Particles axes = sequence.exclusive_jets_up_to(count);
        if (count == 1) pt = axes[0].pt();
        for (int k = count < 6 ? 0 : 1; k < 3; ++k) row.push_back(measures[k].result(particles, axes) / pt);
    }
}

// Faster than contrib's measures, which also partition the jet: FastJet's clustering and plain sums.
static void plain_sums(const Particles& particles, const PseudoJet&, Row& row) {
    static const JetDefinition kt(kt_algorithm, JetDefinition::max_allowable_R, E_scheme, Best);
    const ClusterSequence sequence(particles, kt);
    double pt = 0;
    for (int count = 1; count <= 6; ++count) {
        const Particles axes = sequence.exclusive_jets_up_to(count);
        if (count == 1) pt = axes[0].pt();
        double sums[3] = {};
        for (std::size_t k = 0; k < particles.size(); ++k) {
            const PseudoJet& particle = sequence.jets()[k];
            double nearest = 1e30;
            for (const PseudoJet& axis : axes) nearest = std::min(nearest, particle.squared_distance(axis));
            const double angle = std::sqrt(nearest), weight = particle.pt();
            sums[0] += weight * std::sqrt(angle);
            sums[1] += weight * angle;
            sums[2] += weight * nearest;
        }
        for (int k = count < 6 ? 0 : 1; k < 3; ++k) row.push_back(sums[k] / pt);
    }
}

static void describe(const PseudoJet& groomed, Row& row) {
    row.insert(row.end(), {double(groomed.constituents().size()), groomed.m(), groomed.pt()});
}

static void trimming(const Particles&, const PseudoJet& jet, Row& row) {
    static const Filter trimmer(JetDefinition(kt_algorithm, 0.2), SelectorPtFractionMin(0.05));
    describe(trimmer(jet), row);
}

static void soft_drop(const Particles&, const PseudoJet& jet, Row& row) {
    static const RecursiveSoftDrop groomer(1.0, 0.05, 3, 0.8);
    describe(groomer(jet), row);
}

static void endless_soft_drop(const Particles&, const PseudoJet& jet, Row& row) {
    static const RecursiveSoftDrop groomer(0.5, 0.1, -1, 0.8);
    describe(groomer(jet), row);
}

int main(int, char** arguments) {
    const std::string mode = arguments[1];
    const auto compute = mode == "each"     ? each_tau
                         : mode == "shared" ? shared_clustering
                         : mode == "plain"  ? plain_sums
                         : mode == "trim"   ? trimming
                         : mode == "rsd"    ? soft_drop
                                            : endless_soft_drop;
    ClusterSequence::set_fastjet_banner_stream(nullptr);
    std::FILE* input = std::fopen(arguments[2], "rb");
    // Jets reach a groomer from a jet finder, whose time is not counted.
    const JetDefinition finder(antikt_algorithm, JetDefinition::max_allowable_R);
    std::vector<std::pair<Particles, PseudoJet>> jets;
    for (double count; std::fread(&count, sizeof count, 1, input) == 1;) {
        Particles particles;
        for (double p[4]; particles.size() < count && std::fread(p, sizeof p, 1, input) == 1;)
            particles.emplace_back(p[0], p[1], p[2], p[3]);
        jets.emplace_back(particles, mode == "shared" || mode == "plain" ? PseudoJet() : finder(particles)[0]);
    }

    Row results;
    const std::clock_t start = std::clock();
    for (const auto& [particles, jet] : jets) compute(particles, jet, results);
    results.push_back(double(std::clock() - start) / CLOCKS_PER_SEC);
    std::FILE* output = std::fopen(arguments[3], "wb");
    std::fwrite(results.data(), sizeof(double), results.size(), output);
    return std::fclose(output);
}
