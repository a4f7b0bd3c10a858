copy (
  select word, count(*) as count
  from (
    select unnest(string_split(line, ' ')) as word
    from read_csv('$in/words.txt', header = false, auto_detect = false, delim = '\t', columns = {line: varchar}))
  group by word) to '$out/result.csv';
