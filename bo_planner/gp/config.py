"""The tuned constants of the surrogate model. Limits that floating point imposes stay beside their code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelConfig:
    """Lengthscales refer to inputs in the unit cube, and variances to values scaled to a unit range."""

    # Lengthscales
    typical_lengthscale: float = 0.5  # prior median and initial value, per √(group count)
    lengthscale_level_std: float = 1.0  # prior std of the mean log lengthscale
    lengthscale_scatter: float = 0.5  # Student-t scale of each log lengthscale about that mean
    lengthscale_degrees_of_freedom: float = 4.0  # heavy tails let the data switch a parameter off
    lengthscale_bounds: tuple[float, float] = (1e-3, 1e3)  # from white noise to an irrelevant parameter

    # Signal and noise
    initial_gamma: float = 1e3  # signal variance over noise variance at a cold start
    min_gamma: float = 1e-2  # lower bound, at which the model is nearly white noise
    typical_noise_ratio: float = 0.3  # mean of the exponential prior on 1/√γ
    initial_signal_variance: float = 0.1  # γσ² at a cold start, if known noise makes σ² a hyperparameter
    max_log_noise_variance: float = 10.0  # upper bound of ln σ² in that case

    # The short-scale term of a two-scale kernel
    typical_variance_ratio: float = 0.03  # its initial variance over that of the main term
    log_variance_ratio_bounds: tuple[float, float] = (-20.0, 1.0)  # from negligible to dominant
    typical_frequency_ratio: float = 8.0  # main lengthscales over its own: prior median and initial value
    log_frequency_ratio_std: float = 1.0  # prior std of the logarithm of that ratio
    frequency_ratio_bounds: tuple[float, float] = (2.0, 300.0)  # the lower one keeps the terms distinct
    two_scale_penalty: float = 1.0  # in nats, for the two additional hyperparameters
    narrow_variance_ratio: float = 1.0  # initial variance ratio for fitting an isolated narrow minimum
    narrow_frequency_ratio: float = 20.0  # initial frequency ratio for the same

    # Outcome transforms
    warp_strength_std: float = 1.5  # std of the zero-mean normal prior on the warp's strength
    warp_strength_bounds: tuple[float, float] = (-8.0, 20.0)  # ln of the slope ratio of its two ends
    min_distinct_values_to_warp: int = 4  # fewer do not identify a strength
    log_scale_quantiles: tuple[float, ...] = (0.05, 0.25, 0.5, 0.75, 0.95)  # of the magnitudes
    log_scale_min_quantile_ratio: float = 30.0  # between consecutive ones: six decades in all
    log_scale_min_separation: float = 0.05  # RMS feature distance below which runs count as one
    log_scale_max_sample_size: int = 128  # runs examined to select the scale

    # Optimization of the marginal likelihood
    max_fitting_rows: int = 400  # hyperparameters barely change beyond this, and the cost is cubic
    recent_fitting_fraction: float = 0.25  # of a subsample, reserved for the latest runs
    planner_tolerance: float = 0.2  # on the gradient; a tighter one does not change the suggestions
    max_evaluations: int = 200  # of the likelihood, per start
    max_line_search_steps: int = 8  # per L-BFGS-B iteration

    # The ensemble's members that are drawn from the prior; each value is log-normal about its median
    member_count: int = 16  # 8 to 64 need equally many runs on real tables
    member_lengthscale: float = 0.35  # median of a number's, per √(group count)
    member_choice_lengthscale: float = 0.65  # median of a choice's
    member_log_lengthscale_std: float = 0.6  # of each group
    member_shared_log_lengthscale_std: float = 0.6  # of a factor on all groups
    main_effect_lengthscale: float = 0.5  # shared, so that the members share the main effects' matrices
    member_noise_ratio: float = 0.2  # median of noise std over signal std
    member_log_noise_ratio_std: float = 0.8
    member_mean_variance: float = 1.0  # of the constant mean, over the signal variance
    member_signal_variance: float = 2.0  # its prior mean over the sample variance, which clustering lowers
    member_signal_variance_shape: float = 2.0  # of that inverse-gamma prior
    map_penalty: float = 1.2  # nats for each fitted hyperparameter; AIC has 1, and BIC 1.2 at 11 runs
    max_active_members: int = 4  # the highest weights, which are evaluated at each candidate
    min_member_weight: float = 0.02  # a member with less is not evaluated
    max_ensemble_runs: int = 128  # more runs identify the hyperparameters

    # Refit schedule
    max_training_count: int = 1200  # further inliers are left out of the surrogate, which caps its cost
    refit_growth: float = 1.1  # growth of the run count after which the hyperparameters are refitted
    restart_growth: float = 1.5  # and after which the refit also starts from each kernel's defaults

    # `GaussianProcess.fit`
    standalone_tolerance: float = 1e-4  # on the gradient
    standalone_gammas: tuple[float, ...] = (10.0, 1e3)  # initial values of γ
    standalone_lengthscale_divisors: tuple[float, ...] = (1.0, 4.0, 16.0)  # of the typical lengthscale
    standalone_max_rows_for_all_starts: int = 200  # with more rows, only the best starts are optimized
    standalone_best_start_count: int = 2  # how many those are


MODEL_CONFIG = ModelConfig()
