"""The settings of a namespace's eval gate."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for column in (
        sa.Column("eval_min_trials", sa.Integer, nullable=False, server_default="0"),
        sa.Column("eval_min_pass", sa.Double, nullable=False, server_default="0"),
        sa.Column("eval_no_regression", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("eval_agents", sa.JSON, nullable=False, server_default="[]"),
        sa.Column("eval_models", sa.JSON, nullable=False, server_default="[]"),
    ):
        op.add_column("namespaces", column)
