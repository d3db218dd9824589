"""Connect's code for pages. Like the code for servers, it is a trial as shown."""

from html import escape

from backend.results.schemas import Experiment
from backend.web.dashboard.snippets import Snippet, literal, sample, segment_of

KEY_PLACEHOLDER = "lb_public_YOUR_KEY"  # only a key's digest is stored

_AGAINST_FLICKER = """\
<style>
  /* Hides an element until its arm comes. It ends by itself, even if the script never loads. */
  [data-linbai]:not([data-linbai-state]) { animation: linbai-wait 1.5s }
  @keyframes linbai-wait { from, to { visibility: hidden } }
</style>"""


def script_tag(experiment: Experiment, url: str) -> list[Snippet]:
    segment = segment_of(experiment)
    context = f"\n  data-linbai-context={_attribute(literal(segment))}" if segment else ""
    head = f"""\
{_AGAINST_FLICKER}
<script type="module" async src={_attribute(f"{url}/linbai.js")}
  data-linbai-key="{KEY_PLACEHOLDER}"{context}></script>"""
    body = [
        _headline(experiment),
        *([] if experiment.public == "suggestions" else _buttons(experiment)),
    ]
    return [Snippet("In the page's head", head), Snippet("Where the arm goes", "\n".join(body))]


def shopify_theme(experiment: Experiment, url: str) -> list[Snippet]:
    context = "".join(
        f"\n      context: {{ {_string(key)}: {_string(value)} }}, // this visitor's segment"
        for key, value in segment_of(experiment).items()
    )
    head = f"""\
{{% unless request.design_mode %}}
{_AGAINST_FLICKER}
<script type="module" async>
  import {{ LinBAI }} from {_string(f"{url}/linbai.js")};

  Shopify.loadFeatures([{{ name: "consent-tracking-api", version: "0.1" }}], () => {{
    const allowed = () => Boolean(Shopify.customerPrivacy?.analyticsProcessingAllowed());
    const linbai = new LinBAI({{
      url: {_string(url)},
      key: "{KEY_PLACEHOLDER}",{context}
      consent: allowed(),
    }}).watch();
    const suggestionId = () => linbai.suggestionId("{experiment.slug}");

    // The order carries the id to LinBAI: on the cart, or with "Buy it now", on its line item.
    let onCart = null;
    function carry() {{
      const id = suggestionId();
      for (const form of document.querySelectorAll('form[action*="/cart/add"]')) {{
        const name = "properties[_suggestion_id]";
        form.elements[name]?.remove();
        const field = {{ type: "hidden", name, value: id }};
        if (id) form.append(Object.assign(document.createElement("input"), field));
      }}
      if (id === onCart) return;
      onCart = id;
      fetch({{{{ routes.cart_update_url | append: ".js" | json }}}}, {{
        method: "POST",
        headers: {{ "Content-Type": "application/json" }},
        body: JSON.stringify({{ attributes: {{ __suggestion_id: id ?? "" }} }}),
        keepalive: true,
      }});
    }}
    carry();
    for (const type of ["DOMContentLoaded", "linbai:shown", "click", "submit"]) {{
      addEventListener(type, carry, true);
    }}
    document.addEventListener("visitorConsentCollected", () => {{
      linbai.consent(allowed());
      carry();
    }});
  }});
</script>
{{% endunless %}}"""
    return [
        Snippet("In layout/theme.liquid, before </head>", head),
        Snippet("In a section, where the arm goes", _headline(experiment)),
    ]


def _headline(experiment: Experiment) -> str:
    return f"""\
<h1 data-linbai="{experiment.slug}" data-linbai-text="name"
  data-linbai-force={_attribute(str(experiment.default_arm_id))}>Your own headline</h1>"""


def _buttons(experiment: Experiment) -> list[str]:
    start = f'<button data-linbai-reward="{experiment.slug}"'
    currency = experiment.currency_of()
    money = f' data-linbai-currency="{currency}"' if currency else ""
    return [
        f'{start} data-linbai-value="{sample(experiment.reward)}"{money}>Send a reward</button>',
        *(
            f'{start} data-linbai-value="{sample(metric)}" data-linbai-metric="{metric.key}">'
            "Send a metric</button>"
            for metric in experiment.metrics[:1]
        ),
    ]


# Both also hide what would open a Liquid tag.


def _attribute(text: str) -> str:
    hidden = escape(text, quote=False).replace("{{", "&#123;&#123;").replace("{%", "&#123;%")
    return "'" + hidden.replace("'", "&#39;") + "'" if '"' in text else f'"{hidden}"'


def _string(text: str) -> str:
    return literal(text).replace("<", "\\u003c").replace("{", "\\u007b")
