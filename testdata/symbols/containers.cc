// Deeply inlined templates, lambdas and exception paths, to compare symbolizers on.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

int main(int argc, char **argv)
{
	std::vector<std::string> words(argv, argv + argc);
	std::map<std::string, std::vector<size_t>> places;

	std::stable_sort(words.begin(), words.end(),
			 [](const auto &a, const auto &b) { return a.size() < b.size(); });
	for (size_t i = 0; i < words.size(); i++)
		places[words[i] + "!"].push_back(i);
	std::sort(words.begin(), words.end());
	return places.count(words.front());
}
