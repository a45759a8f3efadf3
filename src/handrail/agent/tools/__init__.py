"""What the model can call, under the names, arguments and result fields of OpenHands."""
