// Search fetches each page that it finds, to quote from it, and a file may not fetch another.
DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = location.protocol !== "file:";
