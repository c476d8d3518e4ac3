"""Everything about a consultation that a user can set."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cotc_graph_agent.errors import InputError


class Settings(BaseModel):
    """How diseases are scored, how much is asked, and when to stop."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    scorer: Literal["clinical", "paper"] = Field(
        default="clinical",
        description="`clinical` uses priors, denials and information gain; `paper` is Eq. 4 to 7 exactly.",
    )
    top: int = Field(default=10, ge=1, description="How many diseases the ranking lists.")
    questions: int = Field(
        default=15, ge=0, description="The most findings asked about in all. 0 ranks without asking."
    )
    arity: int | None = Field(
        default=None, ge=1, description="The most findings in one turn. Unset: 3 for `clinical`, 1 for `paper`."
    )
    rounds: int | None = Field(
        default=None, ge=0, description="The most turns (R_max). Unset: no limit for `clinical`, 6 for `paper`."
    )
    theta: float = Field(default=0.9, gt=0, le=1, description="Stop once the leader is this probable (θ).")
    prior_weight: float = Field(
        default=0.6, ge=0, le=2, description="`clinical`: how much prevalence counts. 1 is in full."
    )
    gate: float = Field(default=0.3, description="`paper`: the least energy that enters the softmax (T).")
    gamma: float = Field(default=0.08, ge=0, le=1, description="`paper`: the penalty for a missing finding (γ).")
    top_k: int = Field(default=5, ge=1, description="`paper`: how many leaders offer gaps to ask about (k).")
    entropy_band: float = Field(
        default=0.22, ge=0, description="`paper`: stop below this share of the greatest entropy."
    )
    reword: bool = Field(default=False, description="Let the model reword each question, within checks.")

    @property
    def findings_per_turn(self) -> int:
        return self.arity or (1 if self.scorer == "paper" else 3)

    @property
    def most_rounds(self) -> int:
        if self.rounds is not None:
            return self.rounds
        return 6 if self.scorer == "paper" else self.questions

    def changed(self, **changes: Any) -> Self:
        if unknown := sorted(set(changes) - set(type(self).model_fields)):
            raise InputError(f"unknown setting {unknown[0]!r}; use one of: {', '.join(type(self).model_fields)}")
        try:
            return self.model_validate(self.model_dump(exclude_unset=True) | changes)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"setting {fault['loc'][0]} cannot be {fault['input']!r}: {fault['msg']}") from None
