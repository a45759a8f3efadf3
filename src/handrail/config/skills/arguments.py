from handrail.config.skills.expansion import fill_arguments as fill_arguments
from handrail.config.skills.expansion import split_arguments as split_arguments
