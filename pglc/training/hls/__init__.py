"""Training the HLS model on published reports."""
