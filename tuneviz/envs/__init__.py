"""The compiled trading simulator, the toy problem, and bridges to Gymnasium and backtrader."""
