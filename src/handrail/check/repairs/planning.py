from handrail.check.fix import plan_repairs as plan_repairs
