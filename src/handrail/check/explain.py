from handrail.check.catalogue import explanation as explanation
from handrail.check.catalogue import index as index
from handrail.check.catalogue import reference_page as reference_page
