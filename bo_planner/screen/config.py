"""The screen's tuned constants. The options that users set are in `ScreenOptions`."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ScreenConfig:
    """Distances are root mean squares over the unit cube's columns. A z-score is a standardized residual."""

    # Replicates and neighborhoods
    replicate_step: float = 1e-3  # of each range; a deterministic solver repeats its faults at a fixed point
    near_duplicate_radius: float = 3e-3  # runs within this distance have practically the same parameters
    min_feature_width: float = 0.01  # runs within this distance of each other should agree
    replicate_step_multiples: tuple[float, ...] = (1.0, -1.0, 2.2, -2.2)  # in order of preference
    replicate_step_jitter: tuple[float, float] = (0.9, 1.1)  # range of a random factor on each step
    replicate_clearance: float = 0.75  # sufficient distance from earlier replicates, in steps

    # Gross outliers and error codes
    gross_gap_ratio: float = 20.0  # a gross value's distance from the median over any ordinary value's
    gross_small_sample_count: int = 4  # with fewer distinct ordinary values, the required gap grows
    divergence_ratio: float = 1e6  # in ordinary radii; beyond it no warp resolves the ordinary values
    plateau_ratio: float = 10.0  # high values within this ratio form a second level, not a divergence
    max_quantized_level_fraction: float = 2 / 3  # distinct values per run, up to which values are quantized
    max_compared_gross_count: int = 500  # the latest gross values that are compared pairwise
    median_neighbor_count: int = 5  # neighbors whose median predicts a value without a surrogate
    initial_max_z_score: float = 2.0  # from that median, in the first fit; strict, as runs are readmitted
    error_code_gap_in_iqr: float = 5.0  # minimum distance from an error code to any other value
    error_code_relative_gap: float = 0.5  # the same minimum, as a fraction of the code
    error_code_max_negative_share: float = 0.1  # with no more negative values, a negative code is far by sign

    # Outlier scores
    min_run_count: int = 6  # with fewer runs, only gross outliers are detectable
    min_outlier_z_score: float = 2.5  # a value within this of its prediction is never flagged
    fault_rate_per_false_alarm: float = 20.0  # prior fault rate over the value filter's false alarm rate
    inlier_degrees_of_freedom: float = 12.0  # of the Student-t density of inlier z-scores
    fault_width_in_std: float = 4.0  # median magnitude of a fault, in stds of the inlier values
    log_uniform_fault_fraction: float = 0.2  # of faults, whose magnitude is log-uniform instead
    log_uniform_fault_range: float = 30.0  # the range of that magnitude's natural logarithm
    max_pooled_warp_gain: float = 1.2  # in nats per run; if the warp gains more, it is trusted alone
    noise_trend_t_value: float = 3.5  # from which ln|z| counts as dependent on a feature
    noise_trend_z_range: tuple[float, float] = (0.05, 20.0)  # |z| is clipped to it, to limit leverage
    neighbor_count: int = 8  # neighbors that measure local roughness and may corroborate a value
    roughness_factor: float = 1.2  # on the neighbors' median |z|, which is 0.67 under a calibrated model

    # Corroboration
    neighbor_tolerance: float = 0.15  # of the residual: the difference up to which a neighbor agrees
    duplicate_tolerance: float = 0.05  # the same for a near duplicate, in addition to the noise tolerance
    duplicate_noise_z_score: float = 3.0  # that noise tolerance, in stds of a difference of two values
    max_single_duplicate_flag_count: int = 4  # with more flagged runs, two near duplicates must agree
    max_two_neighbor_flag_count: int = 25  # with more, two neighbors agree by chance, so three must
    contradiction_weight: int = 2  # votes of a contradicting run; a fault seldom equals the prediction

    # Inlier search
    min_inlier_fraction: float = 2 / 3  # of the runs that are not gross outliers
    max_mask_updates: int = 30  # under one set of hyperparameters
    max_removal_count: int = 2  # a run removed this often is not readmitted, which ends cycles
    max_refit_count: int = 3  # alternations of fitting and mask updates from one initial mask
    fault_prior_run_count: float = 20.0  # weight of the prior fault rate, in runs
    max_fault_rate_ratio: float = 2.0  # estimate over prior; uncapped, heavy tails raise their own rate
    stale_model_z_score: float = 3.5  # a new inlier beyond this forces a refit
    decisive_z_score: float = 15.0  # once faults are established, no refit tries to explain a run beyond this
    established_fault_count: int = 2  # earlier outliers that establish that faults occur
    unverified_best_std: float = 0.02  # warped; a best run with a larger leave-one-out std may be a fault

    # Alternative inlier masks
    large_residual_z_score: float = 1.5  # an inlier may be a masked fault beyond this z-score
    large_residual_in_std: float = 1.5  # and beyond this many robust stds of the values
    negligible_noise_ratio: float = 0.01  # noise std over value std, below which no fault can be masked
    masking_noise_ratio: float = 0.1  # the same ratio, above which the noise may consist of faults
    contradiction_in_std: float = 1.0  # difference between adjacent warped values that suggests a fault

    # Diagnostics
    min_diagnostic_count: int = 10  # values of a diagnostic before it is screened
    diagnostic_fault_rate: float = 0.2  # high, so that outliers leave the fit and cannot mask each other
    diagnostic_degrees_of_freedom: int = 12  # of the Student-t density of a diagnostic's z-scores
    diagnostic_stale_z_score: float = 3.0  # new values within this join the surrogate without a refit
    diagnostic_refit_growth: float = 1.3  # growth of the run count after which it is refitted regardless
    isolation_reference_count: int = 64  # quantiles that represent all z-scores in the k-NN search
    min_mode_fraction: float = 0.25  # of runs; a cluster this large is a second mode, not a fault
    constant_fraction: float = 0.8  # of runs with one value, from which a diagnostic counts as constant
    constant_neighbor_count: int = 4  # neighbors that can attribute a departure from it to the parameters
    log_scale_min_ratio: float = 10.0  # largest over smallest value, above which the scale is logarithmic
    log_scale_positive_fraction: float = 0.75  # of values that must be positive for that scale
    rounding_level: float = 1e-13  # a diagnostic that is often below this is a solver's residual
    solver_tolerance: float = 1e-6  # up to which such a residual counts as converged

    # Drift
    min_reference_count: int = 8  # runs outside a batch; a segment needs twice as many before it
    min_batch_size: int = 3  # runs with one label that form a batch
    min_segment_length: int = 6  # trailing runs that form a segment
    segment_lookback: int = 40  # segments start up to this many runs before the new runs
    max_segment_lookback: int = 400  # and up to this many before the end
    max_drift_count: int = 8  # drifted groups in one channel
    max_correction_passes: int = 8  # alternations of screening and offset estimation
    batch_degrees_of_freedom: int = 30  # of the Student-t test of a batch's offset
    segment_degrees_of_freedom: int = 10  # fewer, since the latest runs cluster where the model misfits
    effective_segment_count: int = 8  # independent tests that the overlapping segments amount to
    relaxed_threshold_ratio: float = 0.7  # on the t threshold: for a known drift, and with one run left out
    max_tied_size_ratio: float = 1.5  # of two tied groups the later is flagged, unless this much larger
    min_density_ratio: float = 1.5  # of a drifted group's z-scores to the reference runs'
    density_ratio_max_z_score: float = 6.0  # z-scores are clipped to this before that ratio is estimated
    density_ratio_ridge_per_run: float = 0.01  # gives the same smoothing at any group size
    min_corrected_inlier_fraction: float = 2 / 3  # of a group's runs, after correction
    max_unshifted_fraction: float = 1 / 8  # of a group's runs, that fit only without the correction
    offset_match_ratio: float = 3.0  # a residual matches an offset to within the offset over this
    median_offset_match_ratio: float = 10.0  # likewise, a least-squares offset and the median residual
    outlier_offset_tolerance: float = 0.5  # relative error up to which an outlier shares a group's offset
    inlier_offset_tolerance: float = 0.75  # the same for an inlier, whose prediction is pulled toward it
    null_median_gain: float = 1.5  # in variances; the median gain of unshifted groups seldom exceeds it
    group_variance_p_value: float = 0.01  # below which their total gain shows that groups differ as a rule
    min_peer_group_count: int = 3  # other groups needed to estimate the variance between groups
    extrapolation_std_ratio: float = 2.0  # an extrapolation's error may be this many predicted stds
    extrapolation_mean_quantile: float = 0.025  # a predicted mean below this quantile is an extrapolation
    extrapolation_std_quantile: float = 0.75  # as is a predicted std above this quantile
    max_interpolated_fraction: float = 1 / 3  # of runs, up to which a group counts as extrapolated

    # Supervised filter
    min_example_count: int = 3  # rejected runs of one fault type, and accepted runs
    max_example_count: int = 100  # the latest rejected, accepted and unlabeled runs, each
    min_background_count: int = 10  # runs that the user has not rejected
    fault_member_z_score: float = 2.5  # along a discriminant, from which a run belongs to its fault type
    fault_type_z_score: float = 3.5  # that `min_example_count` runs must reach; higher, as it is in-sample
    max_feature_z_score: float = 8.0  # features are clipped to this, or one would dominate the metric
    inlier_example_margin: float = 1.0  # z-score below the threshold at which an unlabeled run votes inlier
    voting_neighbor_count: int = 3  # k of the labeled k-NN
    discriminant_step_count: int = 3  # iterations that refine a discriminant
    discriminant_weight_t_value: float = 2.0  # weights within this many standard errors of 0 are zeroed
    min_explained_variance: float = 0.5  # fraction below which the mean replaces the surrogate's prediction


SCREEN_CONFIG = ScreenConfig()
