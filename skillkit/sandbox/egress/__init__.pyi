from skillkit.sandbox.egress.policy import NetworkPolicy as NetworkPolicy
from skillkit.sandbox.egress.policy import NetworkRequest as NetworkRequest
from skillkit.sandbox.egress.policy import Secret as Secret
from skillkit.sandbox.egress.proxy import Proxy as Proxy
