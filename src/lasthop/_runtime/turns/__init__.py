"""One model request and its reply, whichever HTTP library carries them."""
