from skillkit.about import __version__ as __version__
from skillkit.errors import SkillkitError as SkillkitError
from skillkit.loader import LoadedSkill as LoadedSkill
from skillkit.loader import Skills as Skills
from skillkit.loader import load as load
