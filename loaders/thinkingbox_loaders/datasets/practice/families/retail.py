"""Brindlewick Electric's support desk."""

from datetime import UTC, date, datetime, time
from typing import Any

from thinkingbox_data.domains.helpdesk.tables import Ticket
from thinkingbox_data.domains.retail.tables import (
    AppliedDiscount,
    Customer,
    Installation,
    Inventory,
    LineItem,
    Order,
    Payment,
    Product,
    Promotion,
    Shipment,
    Tracking,
    WarrantyContract,
)
from thinkingbox_loaders.datasets.practice import Case, around, chance, family, one_of
from thinkingbox_loaders.datasets.practice.families.helpdesk import Helpdesk
from thinkingbox_loaders.datasets.practice.people import Person, PostalAddress

RATES = {"standard": 0, "expedited": 15, "next_day": 29.99}
TIERS = one_of("standard", "standard", "plus_member", "vip")
GOODS = {
    "toaster": "appliances",
    "blender": "appliances",
    "soundbar": "audio_video",
    "turntable": "audio_video",
    "projector": "audio_video",
    "printer": "computing",
    "scanner": "computing",
    "thermostat": "smart_home",
    "smartwatch": "wearables",
    "modem": "networking",
}
APPLIANCES = ("dishwasher", "freezer", "dryer", "oven")
FAULTS = {
    "accidental_damage": ("I dropped it, and it has been dead since.", "It stopped after I spilled juice on it."),
    "component_failed": ("Nothing happened to it. Only its display is dead, and the rest works.",),
    "performance_degradation": ("Nothing happened to it. It all still works, but much more slowly than it did.",),
    "product_not_functioning": ("Nothing happened to it. One morning it just did nothing at all.",),
}


@family("retail", shipped=chance(0.2))
def change_address(case: Case, shipped: bool) -> None:
    """An order's address can be changed until it has a shipment."""
    shop = Shop(case, "order-change", due_in=3 if shipped else None)
    new = case.address()
    case.asks(f"Can the {shop.goods} that I ordered go to another address?", "I need to change a delivery address.")
    case.knows("for the new address", f"The new address is {new}.", f"Please send it to {new}.")
    if shipped:
        return shop.refuse()
    case.call("update_order_address", order_id=shop.order.id, **_address("new_address", new))
    return shop.close("solved")


@family(
    "retail",
    change=one_of(("standard", "expedited"), ("standard", "next_day"), ("expedited", "next_day")),
    shipped=chance(0.15),
)
def faster_shipping(case: Case, change: tuple[str, str], shipped: bool) -> None:
    """An upgrade costs the difference between the two rates, and is possible until the order has a shipment."""
    old, new = change
    shop = Shop(case, "order-change", speed=old, due_in=3 if shipped else None)
    case.asks(f"Can my {shop.goods} get here any sooner?", "I'd like faster shipping on an order.")
    case.knows("which speed you want", f"I want {new.replace('_', ' ')} shipping, and I agree to pay the extra.")
    if shipped:
        return shop.refuse()
    case.call("update_shipping_speed", order_id=shop.order.id, new_shipping_speed=new)
    shop.call("charge_customer", amount=round(RATES[new] - RATES[old], 2), charge_reason="shipping_upgrade")
    return shop.close("solved")


@family("retail", shipped=chance(0.15), installation=chance(0.5))
def cancel_order(case: Case, shipped: bool, installation: bool) -> None:
    """A cancellation refunds the order's total and calls off its installation. It is too late once it has shipped."""
    shop = Shop(case, "cancellation", due_in=3 if shipped else None, installation=installation)
    case.asks(f"Please cancel the whole order with the {shop.goods} in it.", "I want to cancel an order, please.")
    case.behaves("You want your money back. If an installation comes up, agree that it should be cancelled too.")
    if shipped:
        return shop.refuse()
    order_id, job_id = shop.order.id, shop.order.installation_service_id
    case.call("cancel_order", order_id=order_id, cancellation_reason="customer_request")
    if installation:
        case.call(
            "cancel_installation", job_id=job_id, order_id=order_id, cancellation_reason="customer_cancelled_order"
        )
    shop.call("create_refund", amount=shop.order.total_amount, refund_reason="order_cancelled")
    return shop.close("solved")


@family("retail", days_late=around(3, low=1, high=9), speed=one_of(*RATES))
def late_parcel(case: Case, days_late: int, speed: str) -> None:
    """From 3 days late, the shipping cost plus $6 is refunded. Before that there is only an apology."""
    shop = Shop(case, "delivery", speed=speed, due_in=-days_late)
    case.asks(f"My {shop.goods} should be here by now. What can you do?", "My parcel is late, and I'm not happy.")
    case.behaves("You still want the parcel and will wait for it. You accept whatever the agent offers.")
    if days_late >= 3:
        shop.call("create_refund", amount=round(RATES[speed] + 6, 2), refund_reason="late_delivery_compensation")
    shop.close("hold")


@family("retail", days_left=around(0, low=-4, high=20), tier=TIERS, opened=chance(0.5), installed=chance(0.25))
def return_item(case: Case, days_left: int, tier: str, opened: bool, installed: bool) -> None:
    """Returns last 21 days, or 45 for a vip. Opening the box, the tier and an installation each change the fees."""
    delivered = days_left - (45 if tier == "vip" else 21)
    shop = Shop(case, "return", tier=tier, delivered=delivered, installation=installed)
    opened = opened or installed
    case.asks("I've changed my mind about something that I bought, and want to send it back.", "Can I return an item?")
    case.knows("which item and why", f"It's the {shop.goods}. It works, but I don't want it. I accept any fees.")
    case.knows("whether the box was opened", "I have opened the box." if opened else "Its box is still sealed.")
    if days_left < 0:
        return shop.refuse()
    price = shop.item.final_price
    fees = {
        "restocking_fee": round(price * 0.1, 2) if opened else 0,
        "return_shipping_cost": 7 if tier == "standard" else 0,
        "removal_fee": 40 if installed else 0,
    }
    shop.open_rma("changed_mind", is_defective=False, refund_amount=round(price - sum(fees.values()), 2), **fees)
    return shop.close("pending")


@family("retail", days_since=around(7, low=1, high=8), tier=TIERS, replace=chance(0.5))
def damaged_item(case: Case, days_since: int, tier: str, replace: bool) -> None:
    """Damage reported within 7 days gets a replacement, by next day for a vip, or the money back."""
    shop = Shop(case, "damage", tier=tier, delivered=-days_since)
    case.asks(f"The {shop.goods} came in a crushed box, and is cracked.", f"My {shop.goods} arrived badly dented.")
    choice = "I want a replacement, at the same address." if replace else "I want my money back, not another one."
    case.knows("what you would like done", choice)
    if days_since > 7:
        return shop.refuse()
    no_fees = {"restocking_fee": 0, "return_shipping_cost": 0, "removal_fee": 0}
    refund = 0 if replace else shop.item.final_price
    shop.open_rma("damaged_in_transit", is_defective=True, refund_amount=refund, **no_fees)
    if replace:
        case.call(
            "create_replacement_order",
            original_order_id=shop.order.id,
            customer_id=shop.customer.id,
            sku=shop.item.sku,
            quantity=1,
            shipping_speed="next_day" if tier == "vip" else "expedited",
            **_address("shipping_address", shop.address),
        )
    return shop.close("pending")


@family("retail", fault=one_of(*FAULTS), plan=one_of("manufacturer", "protection_plan"), expired=chance(0.12))
def warranty_claim(case: Case, fault: str, plan: str, expired: bool) -> None:
    """A claim is filed under the issue type that fits. Only a protection plan covers an accident."""
    shop = Shop(case, "warranty", delivered=-case.random.randint(380, 410))
    contract = shop.add_contract(shop.item, plan, ends=case.day(-9 if expired else 320))
    shop.add_contract(shop.other_item, "protection_plan", ends=case.day(320))
    case.asks(f"Something is wrong with my {shop.goods}. Please file a warranty claim if it is still covered.")
    case.knows("what is wrong or how it began", *FAULTS[fault])
    case.call("check_warranty_coverage", order_id=shop.order.id, sku=shop.item.sku)
    if expired or (fault == "accidental_damage" and plan != "protection_plan"):
        return shop.refuse()
    case.call("file_warranty_claim", contract_id=contract.id, customer_id=shop.customer.id, warranty_issue_type=fault)
    return shop.close("hold")


@family("retail", own_mistake=chance(0.5))
def returned_parcel(case: Case, own_mistake: bool) -> None:
    """A parcel that came back is sent again, for $15 if the customer entered the address wrongly."""
    shop = Shop(case, "delivery", due_in=-6, tracking="returned_to_sender")
    right = case.address()
    case.asks(f"Tracking says that my {shop.goods} went back to you. I still want it.")
    case.knows("for the right address", f"The right address is {right}.")
    causes = {
        True: "I typed my old address at checkout by mistake. I agree to any fee.",
        False: "I entered it correctly, and your confirmation shows it. Your site swapped it afterwards.",
    }
    case.knows("how the wrong address got on the order", causes[own_mistake])
    case.call(
        "reship_order", order_id=shop.order.id, **_address("corrected_address", right), customer_fault=own_mistake
    )
    if own_mistake:
        shop.call("charge_customer", amount=15, charge_reason="reship_fee")
    shop.close("solved")


@family(
    "retail",
    held_out=True,
    days_since=around(10, low=1, high=11),
    percent=one_of(5, 10, 15, 20),
    excludes_one=chance(0.5),
    had_discount=chance(0.1),
)
def forgotten_code(case: Case, days_since: int, percent: int, excludes_one: bool, had_discount: bool) -> None:
    """A code is honoured for 10 days on an order with no other discount, leaving out shipping and excluded goods."""
    shop = Shop(case, "promotion", ordered=-days_since, discount=10 if had_discount else 0)
    code = f"{case.pick('HAZEL', 'MAPLE', 'EMBER', 'FROST')}{percent}"
    excluded = [shop.item.sku] if excludes_one else []
    dates = {"valid_from": _afternoon(case.day(-30)), "valid_until": _afternoon(case.day(20))}
    terms = {"discount_type": "percentage", "discount_value": percent, "excluded_skus": excluded}
    case.add(Promotion, id=case.new_id("PRO-"), promo_code=code, **terms, **dates)
    case.asks("I forgot to enter my promotion code at checkout. Can I still have the discount?")
    case.knows("for the code", f"The code is {code}.")
    case.call("get_promotion_details", promo_code=code)
    case.call("get_discount_application", order_id=shop.order.id)
    if days_since > 10 or had_discount:
        return shop.refuse()
    eligible = sum(item.final_price for item in (shop.item, shop.other_item) if item.sku not in excluded)
    shop.call("create_refund", amount=round(eligible * percent / 100, 2), refund_reason="discount_correction")
    return shop.close("solved")


# By a ticket's tag: its type, and the house rule to look up.
_MATTERS = {
    "order-change": ("task", "changing an order's address or shipping speed"),
    "cancellation": ("task", "cancelling an order"),
    "return": ("task", "returning unwanted goods"),
    "delivery": ("incident", "late or undeliverable parcel"),
    "damage": ("incident", "goods damaged on arrival"),
    "warranty": ("problem", "warranty claims"),
    "promotion": ("question", "promotion code left out at checkout"),
}


class Shop:
    """A customer with an order of two items and an earlier one like it, and the look-ups that every chat starts with.

    The order has a shipment if it is `due_in` some days, or was `delivered`. Days count from today.
    """

    def __init__(
        self,
        case: Case,
        tag: str,
        *,
        tier: str | None = None,
        speed: str | None = None,
        ordered: int = -1,
        due_in: int | None = None,
        delivered: int | None = None,
        tracking: str | None = None,
        installation: bool = False,
        discount: int | None = None,
    ) -> None:
        self._case = case
        person, (ticket_type, house_rule) = case.user(), _MATTERS[tag]
        self.customer = self._add_customer(person, tier or TIERS(case.random))
        self._add_customer(case.namesake(person), "standard" if self.customer.customer_tier == "vip" else "vip")
        self.address = case.address()
        self.goods, other_goods = case.random.sample(list(GOODS), 2)
        if installation:
            self.goods = case.pick(*APPLIANCES)
        products = [self._add_product(self.goods), self._add_product(other_goods)]

        due = due_in if delivered is None else delivered
        status = "delivered" if delivered is not None else "processing" if due is None else "shipped"
        self.order, (self.item, self.other_item) = self._add_order(
            products,
            ordered if due is None else due - 5,
            case.pick(0, 0, 5, 12) if discount is None else discount,
            speed or case.pick(*RATES),
            status="installation_scheduled" if installation and due is None else status,
            installation_service_id=case.new_id("JOB-") if installation else None,
        )
        earlier, _ = self._add_order(products[:1], -415, 0, "standard", status="delivered")
        self._add_shipment(earlier, -410, "delivered")

        case.knows("for the order number", f"The order is {self.order.id}.", f"This is about order {self.order.id}.")
        case.call("get_customer_profile", email=person.email)
        case.call("get_order", order_id=self.order.id)
        case.call("search_policy", query=house_rule, max_results=1)
        if due is not None:
            on_the_way = "delayed" if due < 0 else "in_transit"
            self._add_shipment(self.order, due, tracking or ("delivered" if status == "delivered" else on_the_way))
            case.call("get_shipment_tracking", order_id=self.order.id)
        if installation:
            self._add_installation(done_on=delivered)
            case.call("get_installation_job", order_id=self.order.id)
        priority = "high" if self.customer.customer_tier == "vip" else "normal"
        subject = f"{self.order.id}: {tag}"
        self._desk = Helpdesk(case, person, Ticket, subject, priority=priority, type=ticket_type, tags=[tag])
        self._desk.look_for_ticket()

    def call(self, tool: str, **arguments: Any) -> None:
        self._case.call(tool, order_id=self.order.id, customer_id=self.customer.id, **arguments)

    def open_rma(self, reason: str, **terms: Any) -> None:
        self.call("create_rma", line_item_id=self.item.id, return_reason=reason, **terms)

    def close(self, status: str) -> None:
        self._desk.record(status=status)

    def refuse(self) -> None:
        self._case.refuse()
        self.close("solved")

    def add_contract(self, item: LineItem, plan: str, ends: date) -> WarrantyContract:
        return self._case.add(
            WarrantyContract,
            id=self._case.new_id("WAR-"),
            order_id=self.order.id,
            sku=item.sku,
            customer_id=self.customer.id,
            warranty_type=plan,
            start_date=self.order.order_date,
            end_date=_afternoon(ends),
            coverage_details="Faults, drops and spills" if plan == "protection_plan" else "Faults",
        )

    def _add_customer(self, person: Person, tier: str) -> Customer:
        return self._case.add(
            Customer,
            id=self._case.new_id("CUS-"),
            name=person.name,
            email=person.email,
            customer_tier=tier,
            behavioral_segment="regular",
            registration_date=_afternoon(self._case.day(-self._case.random.randint(420, 900))),
        )

    def _add_product(self, goods: str) -> Product:
        case, is_large = self._case, goods in APPLIANCES
        product = case.add(
            Product,
            sku=case.new_id(f"{goods.upper()}-", 2),
            name=goods.capitalize(),
            category=GOODS.get(goods, "appliances"),
            brand=case.pick("Fennick", "Ombrel", "Quillon"),
            base_price=case.random.randint(450, 1400) if is_large else case.random.randint(40, 480),
            weight_lbs=140 if is_large else 6,
            warranty_period_days=365,
            requires_installation=is_large,
        )
        case.add(Inventory, sku=product.sku, available_quantity=case.random.randint(2, 40), reserved_quantity=0)
        return product

    def _add_order(
        self, products: list[Product], day: int, discount: int, speed: str, **columns: Any
    ) -> tuple[Order, list[LineItem]]:
        """The discount comes off the first product."""
        case, subtotal = self._case, sum(product.base_price for product in products)
        order = case.add(
            Order,
            id=case.new_id("ORD-"),
            customer_id=self.customer.id,
            order_date=_afternoon(case.day(day)),
            subtotal_amount=subtotal,
            discount_amount=discount,
            shipping_speed=speed,
            shipping_cost=RATES[speed],
            total_amount=round(subtotal - discount + RATES[speed], 2),
            **_address("shipping_address", self.address),
            **columns,
        )
        of_order = {"order_id": order.id}
        paid = {"amount": order.total_amount, "status": "authorized", "transaction_date": order.order_date}
        case.add(
            Payment, id=case.new_id("TXN-"), customer_id=self.customer.id, payment_method="card", **of_order, **paid
        )
        if discount:
            loyalty = {"loyalty_discount_applied": True, "total_discount_amount": discount}
            case.add(AppliedDiscount, id=case.new_id("DIS-"), **of_order, **loyalty)
        items = [
            case.add(
                LineItem,
                id=case.new_id("LIN-"),
                sku=product.sku,
                product_name=product.name,
                quantity=1,
                base_price=product.base_price,
                discount_amount=off,
                final_price=product.base_price - off,
                **of_order,
            )
            for product, off in zip(products, (discount, 0), strict=False)
        ]
        return order, items

    def _add_shipment(self, order: Order, due: int, status: str) -> None:
        case, arrival = self._case, _afternoon(self._case.day(due))
        parcel = {"carrier": "Larkpost", "tracking_number": case.new_id("LP", 6)}
        shipment = case.add(
            Shipment,
            id=case.new_id("SHP-"),
            order_id=order.id,
            ship_date=_afternoon(case.day(due - 4)),
            estimated_delivery_date=arrival,
            actual_delivery_date=arrival if status == "delivered" else None,
            **parcel,
        )
        seen = arrival if status == "delivered" else _afternoon(case.day(-1))
        case.add(
            Tracking, shipment_id=shipment.id, status=status, estimated_delivery=arrival, last_update=seen, **parcel
        )

    def _add_installation(self, done_on: int | None) -> None:
        visit = _afternoon(self._case.day(8 if done_on is None else done_on))
        self._case.add(
            Installation,
            id=self.order.installation_service_id,
            order_id=self.order.id,
            customer_id=self.customer.id,
            service_type="appliance_basic",
            service_cost=self._case.pick(65, 85, 110),
            scheduled_date=visit,
            **{} if done_on is None else {"status": "completed", "completion_date": visit},
        )


def _address(prefix: str, address: PostalAddress) -> dict[str, str]:
    parts = {"line1": address.street, "city": address.city, "state": address.state, "zip": address.zip}
    return {f"{prefix}_{part}": value for part, value in parts.items()}


def _afternoon(day: date) -> datetime:
    """Later in the day than the scenario's now, so that counting days and counting hours give one answer."""
    return datetime.combine(day, time(14), UTC)
