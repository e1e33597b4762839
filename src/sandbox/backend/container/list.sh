# Describes everything in /src but directories. No path has two slashes in a row, so those start each record.
cd /src || exit
find . -xdev -type d ! -perm -500 -exec chmod 700 {} \; 2>/dev/null
find . -xdev ! -type d -exec stat -c '//%s %Y %y %Z %z %n' {} + && echo //end
