"""The tuned constants of the acquisition, its optimizer and the engine."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SearchConfig:
    """Distances are in the unit cube. Warped values span about 0 to 1. `_z` is in standard deviations."""

    # Initial design
    initial_run_count: int = 3  # in any dimension; after these the prior does better than space filling
    initial_eligible_fraction: float = 0.25  # of the candidates, drawn at random so that seeds differ

    # Test for a response without signal, under which space filling continues
    flat_min_runs_per_parameter: int = 4  # fewer runs seldom show any signal
    flat_max_signal_to_noise: float = 4.0  # variance ratio; well below the prior's mode of 11
    flat_max_log_signal_odds: float = 3.0  # 20 to 1

    # Acquisition
    pi_margin_fraction: float = 0.1  # the improvement that PI requires, of median minus incumbent
    barrier_steepness: float = 10.0  # the slope of the failure barrier's probit, per latent std
    compression_scale: float = 10.0  # nats beyond which other terms grow logarithmically beside the barrier
    reference_margin: float = 0.2  # of the front's range, per goal after the first; offsets the reference
    min_front_range: float = 0.01  # of a goal's range: the floor on the front's range in that margin
    min_trade_off: float = 0.02  # front points with a smaller trade-off rate do not set the reference
    max_box_count: int = 1000  # a front with more hypervolume boxes is coarsened
    warp_knot_count: int = 12  # evenly spaced knots of the piecewise linear warp in EHVI

    # Fantasy observations, for pending, pruned and failed runs
    max_fantasy_count: int = 400  # the latest runs of each of those kinds
    max_fantasy_failure_probability: float = 0.2  # a riskier fantasy does not join the front
    pruned_min_quantile: float = 0.25  # of the observed losses: the floor on a pruned run's estimate
    pruned_min_std: float = 0.05  # of the losses' std: the floor on that estimate's declared std
    pruned_default_std: float = 0.5  # of the losses' std: its std if none is declared

    # Acquisition optimizer
    random_candidate_count: int = 192  # drawn from the whole domain
    local_candidate_count: int = 64  # drawn around the anchors
    local_log_radius_range: tuple[float, float] = (-3.0, -0.3)  # log10 of their radii, in lengthscales
    anchor_count: int = 4  # the best runs that serve as anchors
    start_count: int = 2  # gradient ascents from random candidates, and as many from local ones
    step_multipliers: tuple[float, ...] = (0.03, 0.25, 1.0, 3.0)  # evaluated together in each line search
    max_ascent_steps: int = 20  # of BFGS or SLSQP
    ascent_tolerance: float = 0.01  # the gain in log acquisition below which BFGS stops
    max_discrete_steps: int = 10  # of the local search over discrete neighbors
    max_enumerated_size: int = 2048  # a domain of at most this many points is scored exhaustively
    max_scored_pairs: int = 2**26  # candidates × runs in one suggestion
    duplicate_radius: float = 1e-5  # a point this near a run counts as that run
    pending_radius: float = 0.02  # the minimum distance from a pending run

    # Refinement of a noisy optimum
    min_refinement_runs: int = 6  # feasible runs, whose differences give the directions to search
    min_refinement_noise_std: float = 1e-3  # warped; with less noise EI converges by itself
    min_refinement_noise_fraction: float = 0.1  # of the residual variance that is established as noise
    refinement_std_ratio: float = 1.0  # posterior std over noise std below which a run resamples noise
    refinement_run_fraction: float = 1 / 3  # of the runs, the best, that give the directions
    refinement_candidate_count: int = 192
    refinement_log_step_range: tuple[float, float] = (-1.5, 0.5)  # log10 of the multiple of a difference
    refinement_jitter: float = 0.03  # in lengthscales, added to each difference
    refinement_feasible_probability: float = 0.9  # a candidate this likely to meet the limits is allowed
    knowledge_gradient_rival_count: int = 40  # the candidates most likely to become the minimum
    knowledge_gradient_node_count: int = 8  # quantiles of the run's result
    exploitation_ratio: float = 3.0  # predicted improvement over knowledge gradient, to run the minimum

    # Redundant candidates, once runs cluster at the incumbent
    min_cluster_size: int = 3  # near-duplicates of the incumbent that activate the test
    redundant_std_ratio: float = 0.7  # posterior std over noise std; about what two observations leave
    redundant_corner_z: float = 2.5  # a corner predicted this far above the incumbent is skipped

    # Failure model
    max_classifier_runs: int = 300  # a longer history is subsampled
    min_runs_per_label: int = 10  # the latest failures and successes that a subsample always includes
    label_noise_std: float = 0.3  # in the regression on the labels, which supplies the lengthscales
    lengthscale_multipliers: tuple[float, ...] = (1.0, 4.0)  # the latent function is smoother than a step
    base_random_failure_rate: float = 0.003  # of failures that do not depend on the parameters
    min_log_score_gain: float = 2.0  # nats by which the classifier must beat a constant failure rate
    failure_budget_fraction: float = 0.09  # the failures tolerated in the later half of the runs
    failure_grace_runs: int = 16  # the budget has one more failure for each run short of this count
    exploratory_margin_z: float = -1.0  # latent distance from the failure boundary while budget remains
    conservative_margin_z: float = 2.0  # that distance once the budget is spent
    max_margin_z: float = 3.0  # its cap as the budget is exceeded

    # Repeats
    max_repeats: int = 2  # of one run, or to measure the offset of one drifted group
    base_repeat_budget: int = 4  # repeats allowed in a campaign of any length
    repeat_budget_fraction: float = 0.25  # further repeats allowed per run
    suspect_budget_fraction: float = 0.1  # repeats per run that audits must leave for suspects
    repeat_candidate_count: int = 8  # perturbations drawn for one repeat
    max_dispensing_error: float = 0.05  # how far a repeat may move to become feasible
    noise_replicate_delay: int = 3  # told runs to wait before replicating a contested recommendation
    conflict_ratio: float = 2.0  # a campaign's only two values, at one point, conflict beyond this ratio

    # Verification of kept runs, after the screen has found a faulty value
    negligible_noise_std: float = 0.01  # warped; below it a response counts as noise-free
    unverified_std: float = 0.05  # warped; a run with a larger leave-one-out std could hide a fault
    plausible_repeat_z: float = 3.0  # a rejected repeat within this of the prediction may be the true value
    converged_run_count: int = 8  # the search has converged if this many best values are tied
    converged_range_z: float = 4.0  # values within this many noise stds are tied
    audit_std_ratio: float = 0.5  # posterior std over noise std below which an audit replaces a new run

    # Recommendation
    violation_z: float = 2.0  # an unmeasured outcome violates a limit if predicted this far outside it
    noise_margin_z: float = 2.5  # a larger difference between two values is not attributed to noise
    noise_bound_confidence: float = 0.7  # of the upper bound that replicates put on the noise
    misfit_p_value: float = 0.01  # replicates that agree this improbably well show the noise to be misfit
    contradicted_lead_fraction: float = 0.25  # of the gap to its repeats; a smaller lead is not doubted
    min_contested_residual: float = 1e-4  # warped; a smaller residual does not justify a replicate

    # Stopping
    gain_history_length: int = 3  # consecutive asks whose expected gains decide convergence
    target_z: float = 2.0  # the confidence bound that must reach the target
    target_tolerance: float = 0.01  # of the values' range: a prediction this close confirms a value
    min_plateau_runs: int = 3  # identical values that confirm a target without the model
    min_runs_for_noise_estimate: int = 20  # a model of fewer runs often fits noise as signal
