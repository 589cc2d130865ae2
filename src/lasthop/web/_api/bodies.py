"""What the bodies of several requests share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from lasthop._facts.redaction import redact_id
from lasthop.web._access import ANONYMOUS

Name = Annotated[str, Field(max_length=200), AfterValidator(lambda name: redact_id(name).strip() or ANONYMOUS)]
EffectVersion = Annotated[
    int | None, Field(ge=1, description="The effect's, as its decider saw it. An older one gets 409.")
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Signed(Body):
    by: Name = Field(
        default=ANONYMOUS, description="Who does this. Only with the admin token: any other has a name of its own."
    )
