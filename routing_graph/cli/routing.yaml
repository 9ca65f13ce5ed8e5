# Settings for routing-graph. All are optional: remove the "# " before the lines that you want.
# Keys never go in this file. Checks, servers and shell permissions are confirmed once, before first use.

## With no profiles, the models come from a preset for whichever of
## ANTHROPIC_API_KEY, OPENAI_API_KEY and GOOGLE_API_KEY is set.
# profiles:
#   coordinator: anthropic:claude-opus-5-6      # plans and judges
#   executor:                                   # does work that needs ownership
#     model: anthropic:claude-sonnet-5-6
#     escalate_to: [anthropic:claude-opus-5-6]  # when checks keep failing
#     fallbacks: []                             # when the model is unavailable
#     advisor: false                            # may consult the coordinator's model
#   helper:                                     # gathers, and does settled mechanics
#     model: anthropic:claude-haiku-5-5
#     # price: {input: 1, output: 5}            # dollars per million tokens, if the price is not known
#     # context_window: 8192

## Any OpenAI-compatible server. Name its models as local:NAME in the profiles.
# endpoints:
#   local:
#     base_url: http://127.0.0.1:8080/v1
#     # api_key_env: MY_SERVER_KEY              # the variable that holds its key

## Work is accepted only once these commands pass.
# checks:
#   tests: pytest -q

## The shell is not a sandbox: a command runs as you.
# shell:
#   ask: true                                   # each command waits for your approval
#   allow: [git status]                         # except these, with any plain arguments
#   timeout: 300                                # seconds
#   pass_env: []                                # secret variables that commands may see

## Work in a scratch git worktree. Left out, only requests that look risky do.
# isolate: true

## planned, reviewed, fast or auto
# route: planned

## For each request. The run pauses at a budget.
# limits:
#   usd: 2
#   tokens: 5000000                             # not counting cached input
#   turns: 200
#   attempts: 3                                 # at a failing check, before the work escalates

## For route: auto
# triage:
#   threshold: 0.4                              # lower scores take the fast route
#   adapt: true
#   confirm: []                                 # any of route, escalation, threshold
#   # scorer: scorer.json                       # from routing-graph eval --train

# system_prompt: Follow the conventions in CONTRIBUTING.md.

## Models by task class, laid over your own registry.yaml.
# registry:
#   models:
#     claude-haiku-5-5:
#       providers:
#         anthropic: {priority: 100}
#   task_classes:
#     exploration:
#       chain: [claude-haiku-5-5]
