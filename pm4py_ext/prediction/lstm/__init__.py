"""The three LSTM suffix predictors of the decision paper. All but `designs` need PyTorch."""
