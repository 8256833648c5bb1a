"""The helpdesk's tables other than tickets. Times are plain text, and are compared as text."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from thinkingbox_data.sandbox import Generated, Row, Stamped, Ungraded

Text = Annotated[str, Field(min_length=1)]
UngradedStamp = Annotated[str, Stamped, Ungraded]


class User(Row, table="zendesk_users"):
    id: Annotated[str, Generated]
    name: Text
    email: str
    role: Literal["end-user", "agent", "admin"] = "end-user"
    organization_id: str | None = None
    phone: str | None = None
    verified: bool = False
    active: bool = True
    created_at: UngradedStamp
    updated_at: UngradedStamp


class ConsultingUser(User):
    # Consulting's start states may give this id as a number. The tools still take only text.
    organization_id: Annotated[str | None, BeforeValidator(lambda value: None if value is None else str(value))] = None


class Organization(Row, table="zendesk_organizations"):
    id: Annotated[str, Generated]
    name: Text
    domain_names: list[str] = []
    details: str | None = None
    notes: str | None = None
    created_at: UngradedStamp
    updated_at: UngradedStamp


class Comment(Row, table="zendesk_comments"):
    id: Annotated[str, Generated]
    ticket_id: str
    author_id: str
    body: Text
    public: bool = True
    created_at: UngradedStamp


class TicketComment(Row, table="zendesk_ticket_comments"):
    id: Annotated[int, Generated]
    ticket_id: int
    author_id: int
    body: Text
    html_body: str | None = None
    public: bool = True
    created_at: UngradedStamp
    ItemInternalId: str | None = None
    key: Annotated[str | None, Generated] = None


class Article(Row, table="zendesk_articles"):
    id: int
    url: str
    html_url: str
    title: str
    body: str
    snippet: str | None = None
    author_id: int
    section_id: int
    category_id: int | None = None
    brand_id: int | None = None
    locale: str
    source_locale: str
    draft: bool = False
    promoted: bool = False
    position: int = 0
    vote_sum: int = 0
    vote_count: int = 0
    comments_disabled: bool = False
    outdated: bool = False
    outdated_locales: list[str] = []
    label_names: list[str] = []
    content_tag_ids: list[str] = []
    user_segment_id: int | None = None
    permission_group_id: int | None = None
    created_at: Annotated[str, Ungraded]
    updated_at: Annotated[str, Ungraded]
    edited_at: str | None = None
    result_type: str = "article"
