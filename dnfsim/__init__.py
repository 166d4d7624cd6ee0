"""Differentiable dynamic neural fields and interactive-activation models in JAX.

The public names load on first use, because importing JAX takes seconds and `dnfsim --help` should not.
"""

import importlib
from typing import Any

_MODULES = {
    "core.axes": ["Axis", "Categories"],
    "core.connection": ["Connection", "Projection", "Weights"],
    "core.convolution": ["Kernel"],
    "core.errors": ["DataError", "DnfsimError", "ModelError"],
    "core.model": ["DiscreteModel", "Flow", "Model", "Moment"],
    "core.network": ["Network"],
    "core.parameters": ["Parameter", "parameter"],
    "core.part": ["Part", "PartMoment"],
    "core.sparse": ["SparseWeights"],
    "engine.experiment": ["Experiment", "Phase"],
    "engine.launcher": ["join_hosts"],
    "engine.probes": ["Probe", "View"],
    "engine.recorders": ["Recorder", "RunningMax", "RunningMean", "RunningMin"],
    "engine.run": ["Run", "Snapshot", "Status"],
    "engine.simulate": ["simulate"],
    "engine.adaptive": ["Adaptive"],
    "fields.field": ["Field", "Node"],
    "fields.inputs": ["ArrayInput", "Boost", "GaussInput"],
    "fields.kernels": ["FreeKernel", "GaussKernel", "GlobalKernel", "MexicanHat"],
    "fields.memory": ["HebbianMemory", "MemoryTrace"],
    "fields.noise": ["Noise"],
    "fields.transform": ["TransformField"],
    "pools.bayesian": ["Agreement", "BayesianPool"],
    "pools.pool": ["Pool"],
    "pools.response": ["LuceChoice", "Share"],
    "analysis.peak": ["PeakPosition"],
    "analysis.place_to_rate": ["PlaceToRate", "RateToPlace"],
    "analysis.threshold": ["ThresholdTime"],
    "analysis.decoding": ["context_generalisation", "decodability", "temporal_generalisation"],
    "analysis.linear": ["Decoder"],
    "io.audio": ["Recording", "read_audio", "read_corpus"],
    "sweeping.sequences": ["frame_states"],
    "datasets.articulation": ["articulatory_features"],
    "models.speech.cpc": ["PredictiveLSTM", "predictive_lstm"],
    "models.speech.phones": ["phone_table"],
    "models.speech.spectra": ["log_mel", "loudness", "mfcc", "spectrogram_input"],
    "pools.predictive": ["ErrorUnits", "PredictionUnits"],
    "models.cues.baselines": ["cue_baselines"],
    "models.cues.learning": ["learning_circuit"],
    "models.speech.language": ["bigram_model", "word_error_rate"],
    "models.retuning": ["BeliefUpdating", "ErrorLearning", "belief_updating", "error_learning"],
    "models.speech.hmm": ["Viterbi", "viterbi"],
    "models.speech.recogniser": ["Recogniser", "sentences"],
    "models.trace.hebb": ["HebbTrace", "hebb_trace"],
    "explorer.server": ["Explorer", "explore"],
    "io.labelled": ["to_xarray"],
    "io.tables": ["read_table"],
    "sweeping.designs": ["Paired", "latin_hypercube", "sobol"],
    "sweeping.grid": ["sweep"],
    "sweeping.regimes": ["regime_map"],
    "sweeping.participants": ["run_experiment"],
    "fitting.likelihoods.choices": ["Choices"],
    "fitting.uncertainty.comparison": ["compare", "cross_validate"],
    "fitting.fit": ["fit"],
    "fitting.free": ["Free"],
    "fitting.uncertainty.intervals": ["bootstrap_intervals", "profile_intervals"],
    "fitting.likelihoods.base": ["Likelihood", "Responses", "Terms"],
    "fitting.data.observations": ["Observations"],
    "fitting.likelihoods.reaction_times": ["ReactionTimes"],
    "fitting.likelihoods.reports": ["Reports"],
    "fitting.result": ["Fit"],
    "fitting.uncertainty.sampling": ["sample_posterior"],
    "fitting.uncertainty.simulated": ["predictions", "recover"],
    "fitting.likelihoods.time_courses": ["TimeCourses"],
    "fitting.data.trials": ["Trials"],
    "datasets.english": ["english_lexicon", "pronounced", "trace_lexicon", "written_lexicon"],
    "datasets.gangs": ["jets_and_sharks"],
    "datasets.lexicon": ["Lexicon"],
    "datasets.phonology": ["Phonology", "english_phonology", "trace_phonology"],
    "datasets.public": ["dataset"],
    "datasets.vowels": ["peterson_barney"],
    "models.cues.listener": ["Listener"],
    "models.cues.tokens": ["Tokens"],
    "models.bayesian.evidence": ["phoneme_evidence"],
    "models.bayesian.gibbs": ["GibbsSampler"],
    "models.iac": ["iac"],
    "models.integration": ["Source", "flmp", "two_layer_network"],
    "models.letters.word_model": ["ForcedChoice", "letter_word_model"],
    "models.bayesian.multinomial": ["ideal_observer", "merge_b", "multinomial_letters", "multinomial_phonemes"],
    "models.bayesian.shortlist": ["ShortlistB", "shortlist_b"],
    "models.trace.build": ["trace"],
    "models.trace.items": ["run_items"],
    "models.trace.model": ["Trace"],
    "models.trace.speech": ["Context"],
    "formats.cosivina.conversion": ["to_network"],
    "formats.files": ["load", "load_fit", "save"],
    "formats.jtrace": ["read_jtrace"],
    "formats.words": ["read_lexicon", "read_phonology"],
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted([*_HOME, "plot"])


def __getattr__(name: str) -> Any:
    if name == "plot":
        return importlib.import_module("dnfsim.plot")
    if name not in _HOME:
        raise AttributeError(f"module 'dnfsim' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dnfsim.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
