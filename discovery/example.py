"""Why do purchases go the way they do? `python -m discovery.example`."""

import pm4py_ext as px

log = px.simulate_procurement_log()

# An export on 1 October holds finished purchases and some that are still running.
export, later = px.split_log_at(log, "2024-10-01")
model = px.discover_decision_net(export)
print(model, end="\n\n")

print("What the running purchases will do next:")
running = export[export["case:concept:name"].isin(model.unfinished_cases)]
likeliest = model.predict(running).query("probability > 0.5").drop(columns="decision")
print(likeliest.to_string(index=False), end="\n\n")

print("How well the rules hold for purchases that began after the export:")
new = later[~later["case:concept:name"].isin(export["case:concept:name"])]
print(model.evaluate(new)[["instances", "accuracy", "baseline_accuracy"]].round(3))
