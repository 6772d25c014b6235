// This page answers a form. Back and Reload should ask for its address, not send the form again.
history.replaceState(null, "");
