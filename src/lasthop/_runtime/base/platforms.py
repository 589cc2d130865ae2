"""The platforms that freeze or end a process as soon as it has answered, by the variables that they set."""

import os

_SERVERLESS = {
    "VERCEL": "Vercel",
    "NETLIFY": "Netlify",
    "AWS_LAMBDA_FUNCTION_NAME": "AWS Lambda",
    "FUNCTION_TARGET": "Cloud Run functions",
    "K_SERVICE": "Cloud Run or Knative",
    "CLOUD_RUN_JOB": "Cloud Run",
    "CLOUD_RUN_WORKER_POOL": "Cloud Run",
    "GAE_SERVICE": "App Engine",
    "FUNCTIONS_WORKER_RUNTIME": "Azure Functions",
    "CONTAINER_APP_NAME": "Azure Container Apps",
    "CONTAINER_APP_JOB_NAME": "Azure Container Apps",
    "MODAL_TASK_ID": "Modal",
}


def serverless_platform() -> str | None:
    return next((platform for variable, platform in _SERVERLESS.items() if os.environ.get(variable)), None)
