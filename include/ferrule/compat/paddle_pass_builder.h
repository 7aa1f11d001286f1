/* Paddle Inference on Ferrule: the list of passes. It starts empty, and changes nothing in a run.
 */
#ifndef FERRULE_COMPAT_PADDLE_PASS_BUILDER_H
#define FERRULE_COMPAT_PADDLE_PASS_BUILDER_H

#include <algorithm>
#include <string>
#include <vector>

namespace paddle
{

/* An index is one into Paddle's own list, so it may lie past the end of this one. */
class PassStrategy
{
  public:
    void AppendPass(const std::string &name) { passes_.push_back(name); }
    void InsertPass(size_t index, const std::string &name) { passes_.insert(At(index), name); }
    void DeletePass(const std::string &name)
    {
        passes_.erase(std::remove(passes_.begin(), passes_.end(), std::string(name)),
                      passes_.end());
    }
    void DeletePass(size_t index)
    {
        if (index < passes_.size())
            passes_.erase(At(index));
    }
    void ClearPasses() { passes_.clear(); }
    void TurnOnDebug() {}
    const std::vector<std::string> &AllPasses() const { return passes_; }
    std::string DebugString() const
    {
        std::string text = "Passes to apply:\n";

        for (const std::string &name : passes_)
            text += "  - " + name + "\n";
        return text;
    }

  private:
    std::vector<std::string>::iterator At(size_t index)
    {
        return passes_.begin() + static_cast<std::ptrdiff_t>(std::min(index, passes_.size()));
    }

    std::vector<std::string> passes_;
};

using PaddlePassBuilder = PassStrategy;

} // namespace paddle

#endif
