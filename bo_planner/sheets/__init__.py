"""Import a sheet into a campaign, and export a campaign as a sheet.

`Planner` delegates to this package, which depends only on the `RunStore` protocol.
"""
