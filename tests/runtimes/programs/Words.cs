// Counts words for two seconds.
using System.Collections.Generic;

static class Words
{
    static void Count(Dictionary<string, int> seen)
    {
        for (long i = 0; i < 50000; i++)
        {
            string word = (i * i % 10007).ToString();
            seen[word] = seen.TryGetValue(word, out int count) ? count + 1 : 1;
        }
    }

    static void Main()
    {
        for (long end = System.Environment.TickCount64 + 2000; System.Environment.TickCount64 < end;)
            Count(new Dictionary<string, int>());
    }
}
