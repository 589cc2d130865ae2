site_name: Lasthop
site_dir: build/site
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # or each page would load fonts from another site
  features: [navigation.tabs, navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [site.css]

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)'  # so that `resolve` finds `lasthop.resolve`

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

nav:
  - Home: index.md
  - Tutorials:
      - A safe retry in Python: tutorial.md
      - A safe retry in TypeScript: tutorial-typescript.md
  - Guides:
      - Make retries safe:
          - Recording: recording.md
          - Tools: tools.md
          - Safe retries: safe-retries.md
          - Asking again: linked-tasks.md
          - Evidence: evidence.md
      - Add it to your stack:
          - openai and anthropic SDKs: frameworks/sdk-loops.md
          - Pydantic AI: frameworks/pydantic-ai.md
          - OpenAI Agents SDK: frameworks/openai-agents.md
          - LangChain and LangGraph: frameworks/langchain.md
          - Other frameworks: stacks.md
          - Django: hosts/django.md
          - Celery: hosts/celery.md
          - Temporal: hosts/temporal.md
          - TypeScript: typescript.md
          - The gateway: gateway.md
          - The gateway's protocol: gateway-protocol.md
      - Tell your users:
          - The notice: notice.md
          - Blocks and receipts: blocks.md
      - Find out what happened:
          - Verdicts: verdicts.md
          - Console and API: server.md
          - The conversation: conversation.md
          - Findings: findings.md
          - Error records: errors.md
          - Cost and outcomes: cost.md
          - Importing and exporting: importing.md
          - Tape and replay: replay.md
          - Testing: testing.md
      - Keep an agent in bounds:
          - Budgets and rules: limits.md
          - Context: context.md
          - Autonomous agents: agents.md
      - Operate it:
          - Going to production: production.md
          - PostgreSQL: postgresql.md
          - Serverless: serverless.md
          - Alerts: alerts.md
          - People and tokens: access.md
          - Privacy and retention: privacy.md
          - Upgrading: upgrading.md
  - Concepts:
      - Concepts: concepts.md
      - Glossary: glossary.md
      - Model requests: model-requests.md
      - The store: store.md
  - Reference:
      - Python API: api/python.md
      - TypeScript API: api/typescript.md
      - Server API: api/server.md
      - Gateway API: api/gateway.md
      - Causes, settings and commands: reference.md
  - About:
      - Langfuse, Temporal or DBOS?: alternatives.md
      - Guarantees: guarantees.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - Development: development.md
