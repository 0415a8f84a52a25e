// Stands in for the theme's Chart.js, which every page would wait for and none uses.
