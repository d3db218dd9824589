// The shop's own bag. It knows nothing of LinBAI.
const bag = JSON.parse(sessionStorage.getItem("bag") ?? "[]");
const count = document.getElementById("count");
count.textContent = bag.length;

for (const button of document.querySelectorAll("[data-add]")) {
  button.addEventListener("click", () => {
    const text = (selector) => button.parentElement.querySelector(selector).textContent;
    count.textContent = bag.push({ name: text("h3"), price: text(".price") });
    sessionStorage.setItem("bag", JSON.stringify(bag));
    button.textContent = "Added. Add another";
  });
}

const order = document.getElementById("order");
if (order) {
  const lines = bag.map(({ name, price }) => `${name}, ${price}`);
  for (const textContent of lines.length ? lines : ["Nothing yet."]) {
    document.getElementById("bag").append(Object.assign(document.createElement("li"), { textContent }));
  }
  order.hidden = !bag.length;
  order.addEventListener("submit", () => sessionStorage.removeItem("bag"));
}
