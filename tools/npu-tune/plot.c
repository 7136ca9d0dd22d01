#include "tools/npu-tune/plot.h"

#include "support/printable.h"
#include "support/text.h"

#include <math.h>
#include <string.h>

enum {
  WIDTH = 960,
  COLUMNS = 3,
  HEADER_HEIGHT = 64,
  LARGE_HEIGHT = 320,
  SMALL_HEIGHT = 230,
  // Around a panel's axes.
  LEFT = 60,
  RIGHT = 24,
  TOP = 48,
  BOTTOM = 44,
  OUTDENT = 32, // of its heading
  CHARACTER_WIDTH = 8,
};

// Trials that are slower than this many times the default would flatten the others.
#define HIGHEST_SHOWN 2.0

static const char style[] =
    "<style>text{font:12px sans-serif;fill:#444}.title{font-size:17px;font-weight:bold;fill:#111}"
    ".name{font:bold 12px "
    "monospace;fill:#111}.grid{stroke:#e4e4e4}.trial{fill:#999;fill-opacity:.6}"
    ".default{stroke:#c05a00;stroke-dasharray:5 4}.best{fill:none;stroke:#1060b0;stroke-width:2}"
    ".failed{stroke:#c02020}</style>\n";

// What XML cannot hold becomes U+FFFD.
static void append_escaped(Text *svg, const char *text, int most_columns) {
  for (size_t left = strlen(text); left;) {
    size_t size = printable_character_bytes(text, left);
    most_columns -= size > 2 ? 2 : 1;
    if (most_columns < 0) {
      text_printf(svg, "&#x2026;");
      return;
    }
    bool is_noncharacter = size == 3 && !memcmp(text, "\xEF\xBF", 2) && (text[2] & 0x3E) == 0x3E;
    if (!size || is_noncharacter)
      text_printf(svg, "&#xFFFD;");
    else if (strchr("<>&\"'", *text))
      text_printf(svg, "&#%d;", *text);
    else
      text_append(svg, text, size);
    size += !size;
    text += size;
    left -= size;
  }
}

typedef struct {
  double low, high, step;
} Ticks;

// Multiples of 1, 2 or 5 times a power of ten that cover the range.
static Ticks ticks_over(double low, double high, int most, double least_step) {
  double rough = fmax((high - low) / most, least_step), step = pow(10, floor(log10(rough)));
  step *= rough <= step ? 1 : rough <= 2 * step ? 2 : rough <= 5 * step ? 5 : 10;
  Ticks ticks = {floor(low / step) * step, ceil(high / step) * step, step};
  ticks.high = fmax(ticks.high, ticks.low + step);
  return ticks;
}

static int tick_count(Ticks ticks) {
  return (int)lround((ticks.high - ticks.low) / ticks.step) + 1;
}

typedef struct {
  const char *name;
  double size;
} Unit;

static Unit unit_for(TuningUnit unit, double cost) {
  static const char *const names[][4] = {
      [TUNING_NANOSECONDS] = {"ns", "&#xB5;s", "ms", "s"},
      [TUNING_CYCLES] = {"cycles", "thousand cycles", "million cycles", "billion cycles"}};
  int power = (cost >= 1e3) + (cost >= 1e6) + (cost >= 1e9);
  return (Unit){names[unit][power], pow(1000, power)};
}

typedef struct {
  Text *svg;
  const PlotSeries *series;
  int left, right, top, bottom;
  double start, best; // costs
  Unit unit;
  Ticks trials, costs;
} Panel;

static bool is_cost(double cost) { return cost > 0 && isfinite(cost); }

static double x_of(const Panel *p, double trial) {
  return p->left + ((p->right - p->left) * trial / p->trials.high);
}

static double y_of(const Panel *p, double cost) {
  double share = (cost - p->costs.low) / (p->costs.high - p->costs.low);
  return p->bottom - ((p->bottom - p->top) * fmin(share, 1));
}

static void draw_line(Text *svg, const char *kind, double x1, double y1, double x2, double y2) {
  text_printf(svg, "<line class=\"%s\" x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\"/>\n", kind,
              x1, y1, x2, y2);
}

static void choose_scales(Panel *p, bool is_large) {
  const PlotSeries *series = p->series;
  p->start = is_cost(series->default_cost) ? series->default_cost : 0;
  for (int i = 0; !p->start && i < series->costs.count; i++)
    p->start = is_cost(series->costs.items[i]) ? series->costs.items[i] : 0;
  double worst = p->best = p->start;
  for (int i = 0; i < series->costs.count; i++) {
    if (is_cost(series->costs.items[i])) {
      p->best = fmin(p->best, series->costs.items[i]);
      worst = is_large ? worst : fmax(worst, series->costs.items[i]);
    }
  }
  p->unit = unit_for(series->unit, p->start);
  p->trials = ticks_over(0, series->costs.count, is_large ? 10 : 5, 1);
  p->costs = ticks_over(0.99 * p->best, 1.01 * fmin(worst, HIGHEST_SHOWN * p->start), 5,
                        p->start ? p->start / 1000 : 1);
}

static void draw_axes(const Panel *p) {
  for (int i = 0; i < tick_count(p->costs); i++) {
    double cost = p->costs.low + (i * p->costs.step), y = y_of(p, cost);
    draw_line(p->svg, "grid", p->left, y, p->right, y);
    text_printf(p->svg, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n", p->left - 6,
                y + 4, cost / p->unit.size);
  }
  for (int i = 0; i < tick_count(p->trials); i++)
    text_printf(p->svg, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%.0f</text>\n",
                x_of(p, i * p->trials.step), p->bottom + 16, i * p->trials.step);
  text_printf(p->svg, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">trials</text>\n",
              (p->left + p->right) / 2, p->bottom + 32);
  text_printf(p->svg,
              "<text transform=\"translate(%d %d) rotate(-90)\" text-anchor=\"middle\">%s</text>\n",
              p->left - LEFT + 16, (p->top + p->bottom) / 2, p->unit.name);
}

static void draw_heading(const Panel *p) {
  const char *name = p->series->name ? p->series->name : "";
  text_printf(p->svg, "<g><title>");
  append_escaped(p->svg, name, WIDTH);
  text_printf(p->svg, "</title><text class=\"name\" x=\"%d\" y=\"%d\">", p->left - OUTDENT,
              p->top - 28);
  append_escaped(p->svg, name, (p->right - p->left + OUTDENT) / CHARACTER_WIDTH);
  text_printf(p->svg, "</text></g>\n<text x=\"%d\" y=\"%d\">", p->left - OUTDENT, p->top - 12);
  if (p->start)
    text_printf(p->svg, "%.4g to %.4g %s, gain %.2fx</text>\n", p->start / p->unit.size,
                p->best / p->unit.size, p->unit.name, p->start / p->best);
  else
    text_printf(p->svg, "nothing was measured</text>\n");
}

static void draw_trials(const Panel *p) {
  for (int i = 0; i < p->series->costs.count; i++) {
    double cost = p->series->costs.items[i], x = x_of(p, i + 1);
    if (is_cost(cost))
      text_printf(p->svg, "<circle class=\"trial\" cx=\"%.1f\" cy=\"%.1f\" r=\"2\"/>\n", x,
                  y_of(p, cost));
    else
      draw_line(p->svg, "failed", x, p->top - 4, x, p->top + 4);
  }
}

static void draw_best(const Panel *p) {
  double best = p->start;
  draw_line(p->svg, "default", p->left, y_of(p, best), p->right, y_of(p, best));
  text_printf(p->svg, "<path class=\"best\" d=\"M%d %.1f", p->left, y_of(p, best));
  for (int i = 0; i < p->series->costs.count; i++) {
    double cost = p->series->costs.items[i];
    if (is_cost(cost) && cost < best) {
      best = cost;
      text_printf(p->svg, "H%.1fV%.1f", x_of(p, i + 1), y_of(p, best));
    }
  }
  text_printf(p->svg, "H%.1f\"/>\n", x_of(p, p->series->costs.count));
}

static void draw_panel(Text *svg, const PlotSeries *series, int x, int y, bool is_large) {
  Panel panel = {.svg = svg,
                 .series = series,
                 .left = x + LEFT,
                 .right = x + (is_large ? WIDTH : WIDTH / COLUMNS) - RIGHT,
                 .top = y + TOP,
                 .bottom = y + (is_large ? LARGE_HEIGHT : SMALL_HEIGHT) - BOTTOM};
  choose_scales(&panel, is_large);
  draw_heading(&panel);
  draw_axes(&panel);
  if (!is_large)
    draw_trials(&panel);
  if (panel.start)
    draw_best(&panel);
}

static const char legend[] =
    "<g transform=\"translate(60 50)\">"
    "<path class=\"best\" d=\"M0 -4H24\"/><text x=\"30\">best so far</text>"
    "<path class=\"default\" d=\"M120 -4H144\"/><text x=\"150\">default</text>"
    "<path class=\"failed\" d=\"M224 -9V1\"/><text x=\"234\">failed</text>"
    "<circle class=\"trial\" cx=\"300\" cy=\"-4\" r=\"2\"/>"
    "<text x=\"310\">a trial (on the top line if it is off the scale)</text></g>\n";

const char *plot_svg(Arena *arena, const char *title, const PlotSeries *series, int count) {
  Text panels = {.arena = arena}, svg = {.arena = arena};
  if (count)
    draw_panel(&panels, &series[0], 0, HEADER_HEIGHT, true);
  int top = HEADER_HEIGHT + (count ? LARGE_HEIGHT : 0), drawn = 0;
  for (int i = 1; i < count; i++) {
    if (!series[i].costs.count)
      continue;
    draw_panel(&panels, &series[i], drawn % COLUMNS * (WIDTH / COLUMNS),
               top + (drawn / COLUMNS * SMALL_HEIGHT), false);
    drawn++;
  }
  int height = top + ((drawn + COLUMNS - 1) / COLUMNS * SMALL_HEIGHT);
  text_printf(&svg,
              PLOT_START " width=\"%d\" height=\"%d\" "
                         "viewBox=\"0 0 %d %d\" role=\"img\">\n<title>",
              WIDTH, height, WIDTH, height);
  append_escaped(&svg, title, WIDTH);
  text_printf(&svg,
              "</title>\n%s<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
              "<text class=\"title\" x=\"%d\" y=\"28\">",
              style, LEFT);
  append_escaped(&svg, title, WIDTH * 2 / 3 / CHARACTER_WIDTH);
  text_printf(&svg, "</text>\n%s%s</svg>\n", legend, text_string(&panels));
  return text_string(&svg);
}
