from app.api.routes import (
    datasets,
    deletions,
    fits,
    jobs,
    promotions,
    reports,
    rounds,
    tasks,
    tokens,
    trials,
    verdicts,
    webhooks,
)

V1_ROUTERS = tuple(
    module.router
    for module in (
        verdicts,
        rounds,
        trials,
        jobs,
        reports,
        promotions,
        tasks,
        datasets,
        fits,
        deletions,
        webhooks,
        tokens,
    )
)
